package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/demo/outage"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// dashboard holds the flags and environment with which the collector serves the dashboard, with data for every
// page.
type dashboard struct {
	dir, url   string
	flags, env []string
}

// The recording's files are root's, and so may be the directory of the programs.
const dashboardConfig = `yaml:
extensions:
  bearertokenauth: {token: "${env:DEMO_TOKEN}"}
  api: {endpoint: %q, auth: {authenticator: bearertokenauth}}
  replay:
    programs:
      checkout: {command: [%[2]q, -risk, %[3]q], user: root, recorded_env: &env [ADDR, RATES, LEDGER], recorded_files: &files [%[4]q]}
      checkout-fixed: {command: [%[2]q, -risk, %[3]q, -risk-timeout, 1s], user: root, recorded_env: *env, recorded_files: *files}
receivers:
  ebpf: {control: {enabled: true, directory: %[5]q}}
service: {extensions: [bearertokenauth, api, replay]}`

func newDashboard(bin, store string) (*dashboard, error) {
	dir, err := os.MkdirTemp("", "demo-")
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(os.Stderr, "Recording an outage, for the dashboard to replay")
	o := outage.Outage{Bin: bin, Dir: dir, Name: "checkout", Embedded: cmp.Or(store, dir+"/store"), Log: io.Discard}
	if err := o.Play(); err != nil {
		fmt.Fprintln(os.Stderr, "There will be nothing to replay, as the flight recorder needs Linux 6.3 or later:", err)
	}
	address, token := "127.0.0.1:4320", rand.Text()
	if free, err := net.Listen("tcp", address); err != nil || free.Close() != nil {
		address = harness.FreeAddress()
	}
	// This demo is about the dashboard, where a payment made by hand should show within a second.
	return &dashboard{
		dir: dir, url: "http://" + address + "/#/?token=" + token,
		flags: []string{"--store", o.Embedded, "--config", fmt.Sprintf(dashboardConfig, address, bin+"/payments", "http://"+o.Risk, dir+"/data/*", dir)},
		env:   []string{"DEMO_TOKEN=" + token, "OTEL_BSP_SCHEDULE_DELAY=1000"},
	}, nil
}

// traffic is how many payments come before an act's fault and during it: enough for a baseline, and for comparisons.
func traffic(a act) (healthy, faulty int) {
	switch {
	case a.cause == "":
		return 36, 4
	case a.instant:
		return 15, 12
	}
	return 15, 5
}

// serve prints the verdicts, and returns at an interrupt.
func (d *dashboard) serve(ctx context.Context, s *stage, address, out string, traces []string) error {
	var read time.Time
	if err := s.service.Await(func() bool {
		if time.Since(read) < 250*time.Millisecond {
			return false
		}
		read = time.Now()
		spans, _ := harness.ReadSpans(out) // its last line may be half written
		return slices.ContainsFunc(spans, func(s explained.Span) bool {
			return s.TraceID().String() == traces[len(traces)-1] && s.Name() == "POST /payments"
		})
	}); err != nil {
		return err
	}
	wrong := conclude(out, traces)
	fmt.Printf("\nThe service still runs, as process %d. Send it a payment with: curl -X POST http://%s/payments\n", s.pid, address)
	fmt.Printf("\nThe dashboard has these incidents, until you press Ctrl-C:\n\n  %s\n\n", d.url)
	for ctx.Err() == nil {
		// It gives up now and then, which only means that nothing has happened.
		if err := s.service.Await(func() bool { return ctx.Err() != nil }); err != nil && !errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return err
		}
	}
	return wrong
}
