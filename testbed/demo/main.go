// Command demo runs a payment service under `underspan run`, makes it suffer five
// real faults, and prints what Underspan says of each. It fails if a verdict is
// wrong. At a terminal it goes on to serve the dashboard.
package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/present/terminal"
	"github.com/underspan/underspan/testbed/internal/harness"
)

//go:embed rules.yaml
var rules string

func main() {
	out := flag.String("out", "bin/demo.jsonl", "where the explained spans go")
	config := flag.String("config", "", "a Collector config with more exporters, such as your Jaeger's")
	_, notTerminal := unix.IoctlGetTermios(int(os.Stdout.Fd()), unix.TCGETS)
	serve := flag.Bool("dashboard", notTerminal == nil, "end by serving the dashboard, until Ctrl-C; the default at a terminal")
	store := flag.String("store", "", "the directory of the dashboard's store; by default a temporary one")
	flag.Parse()
	if os.Geteuid() != 0 {
		fmt.Fprintf(os.Stderr, "The demo needs root, to load probes and to make a cgroup and a loop device. It is built; now run:\n\n  sudo %s\n\n",
			strings.Join(os.Args, " "))
		os.Exit(1)
	}
	if err := run(*out, *config, *serve, *store); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(out, config string, serve bool, store string) error {
	// An interrupt fails the request in progress, so that its fault is undone.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	underspan := filepath.Join(filepath.Dir(self), "underspan-core")
	doctor, err := harness.Start(nil, underspan, "doctor", "--metrics=")
	if err == nil {
		err = doctor.Wait()
	}
	if err != nil {
		return err
	}

	command := []string{underspan, "run", "--out", out, "--config", "yaml:" + rules}
	var d *dashboard
	if serve {
		d, err = newDashboard(filepath.Dir(self), store)
		if err != nil {
			return err
		}
		defer os.RemoveAll(d.dir)
		command = append(command, d.flags...)
	}
	if config != "" {
		command = append(command, "--config", config)
	}
	command = append(command, "--")
	if strings.Contains(doctor.Output(), "MISSING") { // without the socket probes, the service must say who it is
		command = append(command, "sh", "-c", `OTEL_RESOURCE_ATTRIBUTES=process.pid=$$ exec "$0"`)
	}
	return perform(ctx, append(command, filepath.Join(filepath.Dir(self), "payments")), out, d)
}

// conclude prints the verdict of each act, from the trace that shows it.
func conclude(out string, traces []string) error {
	spans, err := harness.ReadSpans(out)
	if err != nil {
		return err
	}
	text := terminal.NewText(os.Stdout)
	for i, act := range acts {
		err = errors.Join(err, show(text, act, traces[i], spans))
	}
	text.Line("\nEvery span of a trace, with its kernel waits:\n\n  %s explain %s --from %s",
		filepath.Join(filepath.Dir(os.Args[0]), "underspan-core"), traces[len(traces)-1], out)
	return errors.Join(err, text.Err())
}

// perform plays the acts. The dashboard may be nil.
func perform(ctx context.Context, command []string, out string, d *dashboard) (err error) {
	s, err := newStage()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	address := harness.FreeAddress()
	env := []string{"OTEL_SERVICE_NAME=payments", "ADDR=" + address, "RATES=" + s.dir, "LEDGER=" + s.ledger, "SETTLEMENTS=" + filepath.Join(s.dir, "book.db")}
	if d != nil {
		env = append(env, d.env...)
	}
	service, err := harness.Start(env, command...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, service.Stop()) }()
	if err := service.AwaitPort(address); err != nil {
		return err
	}
	if err := s.admit(service); err != nil {
		return err
	}
	var traces []string
	for _, act := range acts {
		fmt.Fprintln(os.Stderr, "Sending payments:", act.title)
		healthy, faulty := 0, 4
		if d != nil {
			healthy, faulty = traffic(act)
		}
		for i := range healthy {
			if _, err := pay(ctx, address, i%3 == 0); err != nil {
				return err
			}
		}
		undo, err := act.inject(s)
		if err != nil {
			return fmt.Errorf("making the fault: %w", err)
		}
		var trace string
		for i := 0; i < faulty && err == nil; i++ {
			if act.cue != nil {
				err = act.cue(s)
			}
			if err == nil {
				trace, err = pay(ctx, address, act.instant)
			}
		}
		if err := errors.Join(err, undo()); err != nil {
			return err
		}
		traces = append(traces, trace)
	}
	if d != nil {
		return d.serve(ctx, s, address, out, traces)
	}
	if err := service.Stop(); err != nil { // which sends the last spans
		return err
	}
	return conclude(out, traces)
}

func pay(ctx context.Context, address string, instant bool) (trace string, err error) {
	var ids [24]byte
	_, _ = rand.Read(ids[:]) // never fails
	trace = hex.EncodeToString(ids[:16])
	url := "http://" + address + "/payments"
	if instant {
		url += "?instant"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("traceparent", fmt.Sprintf("00-%s-%x-01", trace, ids[16:]))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return "", errors.Join(fmt.Errorf("the service answered %s: %s", response.Status, body), err)
	}
	return trace, nil
}
