//go:build e2e

package rig

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	stopGrace    = time.Minute
	logTailLines = 40
	logLineWidth = 400
)

// PID is a running process that a test can disturb.
type PID int

// Freeze stops the process without closing its sockets, as a long pause for garbage collection does.
func (pid PID) Freeze(t testing.TB) { t.Helper(); pid.signal(t, syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (pid PID) Thaw(t testing.TB) { t.Helper(); pid.signal(t, syscall.SIGCONT) }

// Kill is kill -9.
func (pid PID) Kill(t testing.TB) { t.Helper(); pid.signal(t, syscall.SIGKILL) }

func (pid PID) signal(t testing.TB, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(int(pid), signal); err != nil {
		t.Fatalf("send %q to process %d: %v", signal, pid, err)
	}
}

// Command describes a program to run.
type Command struct {
	Name  string       // for messages
	Args  []string     // the program, then its arguments
	Env   []string     // KEY=value, added to this process's environment without its LAG_ variables
	Ready func() error // optional: nil once a server is up
}

func (c Command) build(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	// The exporter refuses LAG_ variables that it does not know, such as the rig's own.
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LAG_") })
	cmd.Env = append(inherited, c.Env...)
	return cmd
}

// Result is what a finished program left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a program to its end. An exit code other than 0 is a result, not a failure.
func Run(t testing.TB, command Command) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := command.build(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("run %s: %v\n%s", command.Name, errors.Join(err, ctx.Err()), tail(stderr.String()))
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Output runs a program that must succeed, and returns what it printed.
func Output(t testing.TB, command Command) string {
	t.Helper()
	result := Run(t, command)
	if result.ExitCode != 0 {
		t.Fatalf("%s exited with %d:\n%s", command.Name, result.ExitCode, tail(result.Stdout+result.Stderr))
	}
	return result.Stdout
}

// Process is a server in a process group of its own. The group is killed when the test ends, and the tail of the log
// is printed if the test failed. Changes to its Command apply from the next Start.
type Process struct {
	Command
	PID
	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// StartProcess starts a server and waits until it is ready.
func StartProcess(t testing.TB, command Command) *Process {
	t.Helper()
	p := LaunchProcess(t, command)
	p.WaitReady(t)
	return p
}

// LaunchProcess starts a server without waiting, for servers that start side by side.
func LaunchProcess(t testing.TB, command Command) *Process {
	t.Helper()
	p := &Process{Command: command, dir: t.TempDir()}
	p.Launch(t)
	t.Cleanup(func() {
		p.Kill(t)
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", p.Name, tail(p.Log(t)))
		}
	})
	return p
}

// Start starts a stopped or killed server again, on the same ports and data, and waits until it is ready.
func (p *Process) Start(t testing.TB) {
	t.Helper()
	p.Launch(t)
	p.WaitReady(t)
}

// Launch is Start without the wait. Brokers that need each other for a quorum must all be launched first.
func (p *Process) Launch(t testing.TB) {
	t.Helper()
	if p.cmd != nil && p.Running() {
		t.Fatalf("%s is already running", p.Name)
	}
	log, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(t, err)
	cmd := p.build(context.Background())
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	Must(t, errors.Join(cmd.Start(), log.Close()))

	// The watchdog kills the whole group once its input closes: when the server ends, or when this process dies
	// without cleaning up. Pdeathsig would miss the server's children, such as Druid's peons.
	watchdog := exec.Command("sh", "-c", "trap '' HUP; read line; kill -s KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: cmd.Process.Pid}
	lifeline, err := watchdog.StdinPipe()
	Must(t, errors.Join(err, watchdog.Start()))
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
		_ = lifeline.Close()
		_ = watchdog.Wait()
	}()
	p.cmd, p.exited, p.PID = cmd, exited, PID(cmd.Process.Pid)
}

// WaitReady waits for the command's Ready check, and fails at once if the server exits.
func (p *Process) WaitReady(t testing.TB) {
	t.Helper()
	if p.Ready == nil {
		return
	}
	Eventually(t, p.Name+" to start", func() error {
		if !p.Running() {
			t.Fatalf("%s ended while starting: %v", p.Name, p.cmd.ProcessState)
		}
		return p.Ready()
	})
}

// Running tells whether the process exists, frozen or not.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Kill is kill -9, of the server and then of its children. It returns once the server is gone.
func (p *Process) Kill(testing.TB) {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.exited
}

// Stop sends SIGTERM, waits for the server to end, and returns its exit code.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	Must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.exited:
	case <-time.After(stopGrace):
		t.Fatalf("%s still runs %v after SIGTERM", p.Name, stopGrace)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Restart is Stop, then Start.
func (p *Process) Restart(t testing.TB) {
	t.Helper()
	p.Stop(t)
	p.Start(t)
}

// Log is all that the server has printed, over all its starts.
func (p *Process) Log(t testing.TB) string {
	t.Helper()
	log, err := os.ReadFile(p.logPath())
	Must(t, err)
	return string(log)
}

func (p *Process) logPath() string { return filepath.Join(p.dir, "output.log") }

func tail(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	lines = lines[max(0, len(lines)-logTailLines):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), logLineWidth)]
	}
	return strings.Join(lines, "\n")
}
