// Command incident tells the story of `make demo-replay`: a payment times out, the flight
// recorder catches it, and it is replayed from each store, and with its fix.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/underspan/underspan/testbed/demo/outage"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

func main() {
	if os.Geteuid() != 0 {
		fmt.Fprintf(os.Stderr, "The demo needs root, to load probes and for the replay's sandbox. It is built; now run:\n\n  sudo %s\n\n", os.Args[0])
		os.Exit(1)
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	address := harness.FreeAddress()
	clickhouse, err := harness.Start(nil, servers.ClickHouseCommand(address, dir+"/clickhouse")...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, clickhouse.Stop()) }()
	if err := clickhouse.AwaitPort(address); err != nil {
		return err
	}
	p := outage.Outage{Bin: harness.Path("bin"), Dir: dir, Name: "payments", Embedded: dir + "/store", ClickHouse: "http://" + address, Log: os.Stdout}
	fmt.Println("In production: the risk service is slow once, and a payment fails.")
	if err := p.Play(); err != nil {
		return err
	}
	fmt.Println("The payment service, the risk service and the collector are gone now.")

	const failed, paid = `HTTP/1.1 500`, `HTTP/1.1 200`
	outcome := func(after string) string { return `POST /payments.*` + failed + `.* ms +` + after }
	for _, step := range []struct {
		title string
		args  []string
		shows string
	}{
		{"The verdict", []string{"explain", p.Trace, "--store", p.Embedded}, `POST /payments.*\n +root cause`},
		{"The flight recorder saved its window on that verdict", []string{"recordings", "--store", p.ClickHouse}, `payments .* took `},
		{"Reproduced from ClickHouse", []string{"replay", p.Trace, "--store", p.ClickHouse}, outcome(failed)},
		{"Reproduced from the embedded store", []string{"replay", p.Trace, "--store", p.Embedded}, outcome(failed)},
		{"Would a longer timeout have helped?", []string{"replay", p.Trace, "--store", p.Embedded, "--timeout", "peer=" + p.Risk + ",to=1s"}, outcome(paid)},
		{"The fix, against every request of the window", append([]string{"replay", "latest", "--store", p.Embedded, "--"}, p.Service("-risk-timeout", "1s")...), outcome(paid)},
	} {
		fmt.Printf("\n== %s\n\n$ underspan %s\n", step.title, strings.Join(step.args, " "))
		out, err := exec.Command(harness.Underspan(), step.args...).CombinedOutput()
		fmt.Printf("%s", out)
		if err != nil || !regexp.MustCompile(step.shows).Match(out) {
			return errors.Join(fmt.Errorf("that should have shown %q", step.shows), err)
		}
	}
	return nil
}
