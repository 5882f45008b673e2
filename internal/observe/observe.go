// Package observe runs any program inside a recorded run, and takes in the telemetry it sends.
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/swarmkit/swarmkit/internal/api"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// Program is a command to observe. It gets this process's standard streams.
type Program struct {
	Args []string
	// Name is what the run is called. The default comes from Args.
	Name string
	// Grace is how long the program has between SIGTERM and SIGKILL when the run is stopped.
	Grace time.Duration
	// OnTerminal keeps the program in this process's group, where it can use the terminal.
	OnTerminal bool
}

// name leaves out every argument but a script's name: no rule can tell which of them is a secret.
func (p *Program) name() string {
	name := filepath.Base(p.Args[0])
	if len(p.Args) > 1 {
		if info, err := os.Stat(p.Args[1]); err == nil && info.Mode().IsRegular() {
			name += " " + filepath.Base(p.Args[1])
		}
	}
	return cmp.Or(p.Name, name)
}

// Run runs the program to its end, and returns its exit status as a shell would. The error is for a
// program that could not be started or recorded. It calls started with the run's id.
func (p *Program) Run(ctx context.Context, sdk *swarmkit.SDK, started func(runID string)) (status int, err error) {
	// Signals are passed on, and the program decides what they mean.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	var ended error
	status = 1
	spec := swarmkit.RunSpec{Agent: p.name(), Topology: p.name(), Trigger: "command", Mode: semconv.ModeBypass}
	err = sdk.Run(context.WithoutCancel(ctx), spec, func(ctx context.Context) error {
		info, _ := swarmkit.Current(ctx)
		started(info.ID)
		relay, err := startRelay(sdk.Workspace(), trace.SpanContextFromContext(ctx))
		if err != nil {
			return err
		}
		defer relay.close()
		cmd := exec.Command(p.Args[0], p.Args[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		cmd.Env, cmd.SysProcAttr = p.environment(ctx, sdk.Workspace(), relay), &syscall.SysProcAttr{Setpgid: !p.OnTerminal}
		if err = cmd.Start(); err == nil {
			status, ended = p.wait(ctx, cmd, signals)
		} else if status = 126; errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			status = 127
		}
		return cmp.Or(swarmkit.SetOutcome(ctx, swarmkit.Outcome{ExitCode: &status}), err, ended)
	})
	if ended != nil && errors.Is(err, ended) {
		err = nil
	}
	return status, err
}

// wait returns the exit status, and the error with which the run ends.
func (p *Program) wait(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal) (status int, ended error) {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	send := func(s syscall.Signal) {
		if p.OnTerminal {
			_ = cmd.Process.Signal(s) // it may have exited
		} else {
			_ = syscall.Kill(-cmd.Process.Pid, s)
		}
	}
	var overdue <-chan time.Time
	var interrupted error
	for stop := ctx.Done(); ; {
		select {
		case s := <-signals:
			interrupted = fmt.Errorf("%s: %w", s, context.Canceled)
			if fromKeyboard := s == os.Interrupt || s == syscall.SIGQUIT; !p.OnTerminal || !fromKeyboard {
				send(s.(syscall.Signal))
			}
		case <-stop:
			send(syscall.SIGTERM)
			stop, overdue = nil, time.After(p.Grace)
		case <-overdue:
			send(syscall.SIGKILL)
		case err := <-exited:
			status = cmd.ProcessState.ExitCode()
			if ws := cmd.ProcessState.Sys().(syscall.WaitStatus); ws.Signaled() {
				status = 128 + int(ws.Signal())
			}
			if err != nil {
				err = cmp.Or(interrupted, err)
			}
			// A wrapper script may be gone before the program it started has sent its last spans.
			for stop == nil && !p.OnTerminal && syscall.Kill(-cmd.Process.Pid, 0) == nil {
				select {
				case <-overdue:
					send(syscall.SIGKILL)
					return status, context.Cause(ctx)
				case <-time.After(10 * time.Millisecond):
				}
			}
			return status, cmp.Or(context.Cause(ctx), err)
		}
	}
}

// IsExportSetting reports whether a variable says where, or whether, OpenTelemetry sends.
func IsExportSetting(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return strings.HasPrefix(name, "OTEL_") && strings.Contains(name, "EXPORTER") || name == "OTEL_SDK_DISABLED"
}

// environment names no protocol, because the relay speaks whichever the program's SDK prefers.
func (p *Program) environment(ctx context.Context, ws *workspace.Workspace, r *relay) []string {
	carried := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carried)
	defaults := []string{"OTEL_SERVICE_NAME=" + p.name(), "OTEL_BSP_SCHEDULE_DELAY=500"}
	return slices.Concat(defaults, slices.DeleteFunc(os.Environ(), IsExportSetting), []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + r.url, "OTEL_EXPORTER_OTLP_HEADERS=" + tokenHeader + "=" + r.token,
		"OTEL_TRACES_EXPORTER=otlp", "OTEL_LOGS_EXPORTER=otlp", "OTEL_METRICS_EXPORTER=none", "OTEL_TRACES_SAMPLER=always_on",
		"TRACEPARENT=" + carried.Get("traceparent"), "TRACESTATE=" + carried.Get("tracestate"), workspace.EnvVar + "=" + ws.Dir,
		api.ServerVar + "=" + r.url, api.TokenVar + "=" + r.token,
	})
}
