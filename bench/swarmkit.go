package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/bench/workload"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

const detailed = "audit: {level: detailed}\n"

// swarmkit is a workspace, and its server while one runs.
type swarmkit struct {
	server
	binary, workspace        string
	otlpGRPC, otlpHTTP, http string
}

func newSwarmkit(binary, dir, config string) *swarmkit {
	check(os.WriteFile(filepath.Join(dir, workspace.ConfigFile), []byte(config), 0o600))
	s := &swarmkit{binary: binary, workspace: dir, otlpGRPC: freeAddress(), otlpHTTP: freeAddress(), http: freeAddress()}
	ws := &workspace.Workspace{Dir: dir}
	owner := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return ws.DialOwner(ctx) },
	}}
	s.lookUp = func(t workload.Trace) ([]byte, error) {
		return fetch(owner, http.MethodPost, "http://owner/v1/records", "application/json", fmt.Appendf(nil, `{"run":%q}`, t.RootRunID))
	}
	s.verifyRate = func() float64 {
		var report strings.Builder
		took := timed(func() { check(s.command(&report, "verify")) })
		return float64(verified(report.String())) / took.Seconds()
	}
	s.holds = func(load *workload.Load) error {
		var runs bytes.Buffer
		if err := s.command(&runs, "status", "--all", "--limit", "0"); err != nil {
			return err
		}
		events := 0
		for line := range bytes.Lines(runs.Bytes()) {
			events += int(gjson.GetBytes(line, "events").Int())
		}
		return expect("events", events, load.Events)
	}
	return s
}

func (s *swarmkit) serve() *swarmkit {
	s.process = startProcess(s.workspace, s.binary, "serve", s.workspace, "--otlp-grpc", s.otlpGRPC, "--otlp-http", s.otlpHTTP, "--http", s.http)
	await("swarmkit", reachable("http://"+s.http+"/healthz"))
	return s
}

func (s *swarmkit) httpDoor(form workload.Form) door {
	return httpDoor(map[workload.Form]string{
		workload.Logs:       "http://" + s.otlpHTTP + "/v1/logs",
		workload.SpanEvents: "http://" + s.otlpHTTP + "/v1/traces",
		workload.JSON:       "http://" + s.http + "/v1/events",
	}[form], form)
}

func (s *swarmkit) command(output io.Writer, args ...string) error {
	var stderr strings.Builder
	cmd := exec.Command(s.binary, append(args, "--workspace", s.workspace)...)
	cmd.Stdout, cmd.Stderr = output, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("swarmkit %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return nil
}

// ours is swarmkit with a workspace.yaml, over OTLP/HTTP or the JSON endpoint.
func ours(name, binary string, form workload.Form, config string) contender {
	return contender{name, form, false, func(dir string) *server {
		s := newSwarmkit(binary, dir, config).serve()
		s.door = s.httpDoor(form)
		return &s.server
	}}
}

func oursByGRPC(binary string, form workload.Form) contender {
	return contender{"swarmkit, gRPC", form, false, func(dir string) *server {
		s := newSwarmkit(binary, dir, detailed).serve()
		s.door = grpcDoor(s.otlpGRPC, form)
		return &s.server
	}}
}

// oursForwarding shares the machine with the Jaeger that it forwards to.
func oursForwarding(binary, jaegerBinary string, form workload.Form) contender {
	return contender{"swarmkit, forwarding", form, false, func(dir string) *server {
		check(os.Mkdir(dir+"-jaeger", 0o700))
		_, address := startJaeger(jaegerBinary, dir+"-jaeger", "{memory: {max_traces: 2000}}")
		return ours("", binary, form, detailed+"forward: [{endpoint: 'http://"+address+"'}]").start(dir)
	}}
}
