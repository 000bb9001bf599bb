// Package harness starts the real programs that the tests, the demo and the
// benchmarks are made of, and reads what they leave.
package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/present/terminal"
)

// MaxWait bounds every wait for a program. It guards against hangs, and is far above what anything needs.
const MaxWait = 2 * time.Minute

// Path returns a path inside the repository that holds the working directory.
func Path(parts ...string) string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(append([]string{dir}, parts...)...)
}

// Underspan returns the path of the core flavour, which `make build-core` builds.
func Underspan() string { return Path("bin", "underspan-core") }

// Full returns the path of the full flavour, which `make build` builds.
func Full() string { return Path("bin", "underspan") }

// Python returns the path of the interpreter that has the stock SDK, which `make services` installs.
func Python() string { return Path(".tools", "python", "bin", "python3") }

// Process is a program that we started.
type Process struct {
	*exec.Cmd
	ended  chan struct{}
	err    error
	mu     sync.Mutex
	output strings.Builder
}

// Start runs a command with env added to the environment, and collects its output. The program gets SIGTERM when
// this process ends.
func Start(env []string, command ...string) (*Process, error) {
	p := &Process{Cmd: exec.Command(command[0], command[1:]...), ended: make(chan struct{})}
	p.Env, p.Stdout, p.Stderr, p.WaitDelay = append(os.Environ(), env...), p, p, time.Second
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := p.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.Cmd.Wait()
		close(p.ended)
	}()
	return p, nil
}

func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

// Output is what the program has written so far, to stdout and stderr.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await returns when a condition holds. It fails if the program ends first.
func (p *Process) Await(holds func() bool) error {
	for deadline := time.After(MaxWait); !holds(); {
		select {
		case <-p.ended:
			if holds() {
				return nil
			}
			return p.failure(errors.Join(errors.New("it ended early"), p.err))
		case <-deadline:
			return p.failure(context.DeadlineExceeded)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// AwaitOutput returns when the program has written a text.
func (p *Process) AwaitOutput(text string) error {
	return p.Await(func() bool { return strings.Contains(p.Output(), text) })
}

// AwaitPort returns when an address takes connections.
func (p *Process) AwaitPort(address string) error {
	return p.Await(func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// Wait returns when the program has ended, with an error unless its status was 0. It kills the program after
// [MaxWait].
func (p *Process) Wait() error {
	select {
	case <-p.ended:
	case <-time.After(MaxWait):
		_ = p.Process.Kill()
		<-p.ended
	}
	if p.err != nil && !errors.Is(p.err, exec.ErrWaitDelay) {
		return p.failure(p.err)
	}
	return nil
}

// Stop asks the program to end, and waits for it. It may be called again.
func (p *Process) Stop() error {
	_ = p.Process.Signal(syscall.SIGTERM) // fails if it has ended
	err := p.Wait()
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signal() == syscall.SIGTERM || status.ExitStatus() == 128+int(syscall.SIGTERM) {
		return nil
	}
	return err
}

func (p *Process) failure(err error) error {
	return fmt.Errorf("%s: %w\n%s", strings.Join(p.Args, " "), err, p.Output())
}

// StartCollector runs a collector, after any wrapper command, on a YAML config.
// It returns once the collector is ready.
func StartCollector(config string, command ...string) (*Process, error) {
	if !strings.Contains(config, "telemetry:") {
		command = append(command, "--set", "service.telemetry.metrics.level=none") // its port may be taken
	}
	p, err := Start(nil, append(command, "--config", "yaml:"+config)...)
	if err == nil {
		err = p.AwaitOutput("Everything is ready")
	}
	return p, err
}

// ReadSpans returns the spans in a file of OTLP JSON lines.
func ReadSpans(path string) (spans []explained.Span, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = explained.Read(file, func(traces ptrace.Traces) {
		for span := range explained.Spans(traces) {
			spans = append(spans, span)
		}
	}, nil)
	return spans, err
}

// Describe shows a span as explain does, for a failing test.
func Describe(span explained.Span) string {
	var b strings.Builder
	terminal.NewText(&b).Span("", span, "")
	return b.String()
}
