package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// process is a server under test, with a folder of its own.
type process struct {
	cmd *exec.Cmd
	dir string
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func startProcess(dir, path string, args ...string) *process {
	cmd := exec.Command(path, args...)
	output := must(os.Create(dir + ".log"))
	defer output.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	cmd.Env = append(os.Environ(), "OTEL_TRACES_SAMPLER=always_off") // or Jaeger traces itself
	check(cmd.Start())
	p := &process{cmd, dir}
	started = append(started, p)
	return p
}

// started is every process, so that none outlives the benchmark.
var started []*process

// await waits until a condition holds.
func await(what string, holds func() error) {
	_, err := backoff.Retry(context.Background(), func() (struct{}, error) { return struct{}{}, holds() },
		backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)), backoff.WithMaxElapsedTime(3*time.Minute))
	if err != nil {
		check(fmt.Errorf("waiting for %s: %w", what, err))
	}
}

// peakMB returns the most memory that the process has had so far, or 0 off Linux.
func (p *process) peakMB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	return must(strconv.ParseFloat(string(found[1]), 64)) * 1024 / 1e6
}

// cpu returns the processor time that the process has used so far, or 0 off Linux.
func (p *process) cpu() time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	found := regexp.MustCompile(`\) (?:\S+ ){11}(\d+) (\d+) `).FindSubmatch(stat)
	if found == nil {
		return 0
	}
	const tick = 10 * time.Millisecond
	return time.Duration(must(strconv.Atoi(string(found[1])))+must(strconv.Atoi(string(found[2])))) * tick
}

func (p *process) end(signal os.Signal) {
	if p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Signal(signal) // it may have died, which the checks of its data show
		_ = p.cmd.Wait()
	}
}

// diskBytes returns the space that a folder's files take.
func diskBytes(dir string) (bytes int64) {
	check(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += min(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512) // some files are sparse
		}
		return err
	}))
	return bytes
}

// failure carries an error to main, which stops the servers.
type failure struct{ error }

func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
