package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	loopback = "127.0.0.1"
	// patience bounds every wait for something that ought to happen.
	patience = 3 * time.Minute
	mebibyte = 1 << 20
)

// process is a running exporter. It inherits no environment.
type process struct {
	name, address, logFile string
	pid                    int
	exited                 chan struct{}
	exit                   *os.ProcessState // set before exited is closed
	stop                   func()
}

// launch is how to start a program. Its files are written to its working directory.
type launch struct {
	path      string
	args, env []string
	files     map[string]string
}

// start returns when the program listens on the port that it was given.
func (b *bench) start(ctx context.Context, name string, configure func(port int) launch) (*process, error) {
	free, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	l := configure(free.Addr().(*net.TCPAddr).Port)
	free.Close()
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	for file, text := range l.files {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	path, err := filepath.Abs(l.path)
	if err != nil {
		return nil, err
	}
	command := exec.Command(path, l.args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, append([]string{}, l.env...), log, log
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &process{name: name, address: free.Addr().String(), logFile: log.Name(), pid: command.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // The state says the same.
		p.exit = command.ProcessState
		close(p.exited)
	}()
	p.stop = func() {
		_ = command.Process.Kill() // It may have gone already.
		<-p.exited
	}
	b.atExit(p.stop)
	return p, p.await(ctx, "listen", 2*time.Millisecond, func() (bool, error) {
		conn, refused := net.Dial("tcp", p.address)
		if refused == nil {
			conn.Close()
		}
		return refused == nil, nil
	})
}

func (p *process) alive() error {
	select {
	case <-p.exited:
		log, err := os.ReadFile(p.logFile)
		return errors.Join(fmt.Errorf("%s ended (%s):\n%s", p.name, p.exit, log[max(0, len(log)-2000):]), err)
	default:
		return nil
	}
}

func (p *process) await(ctx context.Context, what string, every time.Duration, done func() (bool, error)) error {
	for began := time.Now(); time.Since(began) < patience; {
		if ok, err := done(); ok || err != nil {
			return cmp.Or(p.alive(), err)
		}
		if err := errors.Join(sleep(ctx, every), p.alive()); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s did not %s within %s", p.name, what, patience)
}

// cpu reads the process's CPU clock, as clock_getcpuclockid(3) names it. /proc counts only in steps of 10 ms.
func (p *process) cpu() (time.Duration, error) {
	var clock unix.Timespec
	err := unix.ClockGettime(int32(^p.pid<<3|2), &clock)
	return time.Duration(clock.Nano()), err
}

// settle waits, for at most limit, until the process is idle. Unlike polling it over HTTP, this costs it nothing.
func (p *process) settle(ctx context.Context, limit time.Duration) error {
	const glance = 50 * time.Millisecond
	last, began := -time.Hour, time.Now()
	return p.await(ctx, "settle", glance, func() (bool, error) {
		now, err := p.cpu()
		idle := now-last < glance/50
		last = now
		return idle || time.Since(began) > limit, err
	})
}

// usage is what a process holds. Memory is in MiB.
type usage struct {
	resident, peak, threads, descriptors float64
	// mapped is the resident part of its program files, which the kernel can drop and replicas share.
	mapped float64
}

func (p *process) usage() (usage, error) {
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return usage{}, cmp.Or(p.alive(), err)
	}
	status, statusErr := proc.NewStatus()
	stat, statErr := proc.Stat()
	descriptors, err := proc.FileDescriptorsLen()
	return usage{
		resident: float64(status.VmRSS) / mebibyte, peak: float64(status.VmHWM) / mebibyte, mapped: float64(status.RssFile) / mebibyte,
		threads: float64(stat.NumThreads), descriptors: float64(descriptors),
	}, errors.Join(statusErr, statErr, err)
}
