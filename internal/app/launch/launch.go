// Package launch runs one program under a collector of its own, which watches
// that program and its descendants and nothing else.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"go.opentelemetry.io/collector/otelcol"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/host/symbols"
	"github.com/underspan/underspan/internal/present/terminal"
)

// Options describe a run.
type Options struct {
	Command []string
	// Out is a file for the explained spans, or "".
	Out string
	// Store is the directory of an embedded store for them, or "".
	Store string
	// Configs are Collector configurations, for their processors and exporters.
	Configs []string
	// GRPC points the program at the gRPC port and not at the HTTP one.
	GRPC bool
	// PerfMaps has the program's runtime name the code that it compiles.
	PerfMaps bool
}

// The statuses of a run that did not get as far as the program, as a shell gives them.
const (
	statusFailed        = 1
	statusNotExecutable = 126
	statusNotFound      = 127
)

const operationsShown = 10

// Run returns the program's exit status, or 128 plus the signal that ended it.
func Run(settings otelcol.CollectorSettings, o Options) (status int, err error) {
	if _, err := exec.LookPath(o.Command[0]); err != nil {
		return StatusOfStart(err), err
	}
	// The exporter appends, so that a reload of the collector loses nothing.
	// Making the file here finds a bad path before anything has run, and gives it our mode.
	var out *os.File
	if o.Out != "" {
		if out, err = access.OpenOutput(o.Out); err != nil {
			return statusFailed, fmt.Errorf("--out: %w", err)
		}
		defer out.Close()
		if info, err := out.Stat(); err == nil && info.Mode().IsRegular() && !access.IsOurs(info) {
			o.Out = proc.DescriptorPath(out) // by its name, fs.protected_regular would refuse it to the exporter
		}
	}
	if err := checkStore(o.Store); err != nil {
		return statusFailed, fmt.Errorf("--store: %w", err)
	}
	var slowest terminal.Slowest
	c, err := startCollector(settings, o, &slowest)
	if err != nil {
		return statusFailed, err
	}
	if out != nil {
		_ = out.Truncate(0) // fails for a pipe or a device, which have nothing old
	}

	program := exec.Command(o.Command[0], o.Command[1:]...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	program.Env = environment(os.Environ(), &c.overlay, o.GRPC)
	if o.PerfMaps {
		program.Env = symbols.WithPerfMaps(program.Env)
	}
	status, err = Supervise(program)
	if stopErr := c.stop(); stopErr != nil {
		err = errors.Join(err, fmt.Errorf("stopping the collector: %w", stopErr))
	}
	if program.Process != nil {
		slowest.Write(terminal.NewText(os.Stderr), operationsShown)
	}
	return status, err
}

// StatusOfStart is what a shell exits with when it cannot start a program.
func StatusOfStart(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return statusNotFound
	}
	return statusNotExecutable
}

// environment points a program's SDK at the run's collector. It drops the OTLP settings of each signal,
// which would override ours, and exempts loopback from any proxy.
func environment(env []string, ports *overlay, grpc bool) []string {
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "OTEL_EXPORTER_OTLP_") && slices.ContainsFunc(
			[]string{"_ENDPOINT", "_PROTOCOL", "_INSECURE", "_CERTIFICATE", "_CLIENT_KEY"},
			func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	})
	address, protocol := ports.http, "http/protobuf"
	if grpc {
		address, protocol = ports.grpc, "grpc"
	}
	return append(append(env, bypassProxies(env)...),
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://"+address,
		"OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
		"UNDERSPAN_OTLP_GRPC_ENDPOINT=http://"+ports.grpc)
}

// bypassProxies returns the settings that keep loopback from a proxy, if there is
// one. Clients differ in which spelling of no_proxy they read, and gRPC obeys
// https_proxy even in the clear.
func bypassProxies(env []string) (settings []string) {
	values, proxied := map[string]string{}, false
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
		proxied = proxied || slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy", "grpc_proxy"}, strings.ToLower(name))
	}
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		// A star means every host only when it stands alone.
		if direct := cmp.Or(values[name], values["no_proxy"], values["NO_PROXY"]); proxied && direct != "*" {
			settings = append(settings, name+"="+strings.TrimPrefix(direct+",127.0.0.1", ","))
		}
	}
	return settings
}

// Supervise runs a program, passes it our signals, and returns its status as Run does.
func Supervise(program *exec.Cmd) (int, error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2)
	defer signal.Stop(signals)
	if err := program.Start(); err != nil {
		return StatusOfStart(err), err
	}
	ended := make(chan error, 1)
	go func() { ended <- program.Wait() }()
	for {
		select {
		case s := <-signals:
			// A terminal sends SIGINT and SIGQUIT to the program itself, so they are not passed on twice.
			if s != unix.SIGINT && s != unix.SIGQUIT || !proc.InForeground() {
				_ = program.Process.Signal(s) // fails only if it has just exited
			}
		case err := <-ended:
			if program.ProcessState == nil {
				return statusFailed, err
			}
			if status := program.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return program.ProcessState.ExitCode(), nil
		}
	}
}
