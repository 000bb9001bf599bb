package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// job starts any server on a side, and returns a burst of work, which gives its rate.
type job func(s *side, dir string) (burst func() (float64, error), err error)

// turns is how often each job runs with the probes on, and twice as often with them off.
const turns = 36

// throughput switches the probes on and off under one job, so that it pays for all of
// them: also for what they cost its client, and the kernel's other work.
func throughput() error {
	fmt.Printf("Change in throughput, in percent: the median of %d rounds (least to most)\n\n", *rounds)
	fmt.Println("| Work | A second | With the probes | Off against off | Shed |\n|---|--:|--:|--:|---|")
	for _, j := range []struct {
		name string
		job
		// traced puts a trickle of spans beside it, for which the governor keeps the join.
		traced bool
	}{
		{"Redis, watched", redis, false}, {"Redis, watched, beside a traced service", redis, true},
		{"PostgreSQL, watched", postgres, false}, {"PostgreSQL, watched, beside a traced service", postgres, true},
		{"getppid, not watched, beside a traced service", getppid, true},
	} {
		if !only.MatchString(j.name) {
			continue
		}
		c := columns{}
		var status control.Status
		for range *rounds {
			var err error
			status, err = alternate(j.job, j.traced, c)
			if err != nil {
				return fmt.Errorf("%s: %w", j.name, err)
			}
		}
		fmt.Printf("| %s | %.0f | %s | %s | %v |\n", j.name, median(c["rate"]), spread(c["on"]), spread(c["control"]), status.Shed)
	}
	return nil
}

func alternate(j job, traced bool, c columns) (status control.Status, err error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return status, err
	}
	s := new(side)
	defer func() { err = errors.Join(err, s.stop(), os.RemoveAll(dir)) }()
	burst, err := j(s, dir)
	warmUp := 20 * time.Second // in which the governor finds its level
	if traced && err == nil {
		warmUp, err = 5*time.Second, s.launch(nil, harness.Path("bin", "paced"), "-spans", "10")
	}
	if err == nil {
		err = s.collect("")
	}
	if err != nil {
		return status, err
	}
	sockets, err := control.Find(s.control, 0)
	for start := time.Now(); time.Since(start) < warmUp && err == nil; {
		_, err = burst()
	}
	var seconds [3]float64 // for the same work
	for turn := 0; turn < turns && err == nil; turn++ {
		var rates [3]float64
		for i := 0; i < len(rates) && err == nil; i++ {
			which, setting := (i+turn)%len(rates), control.Off
			if which == 2 {
				setting = control.Auto
			}
			var now control.Status
			now, err = control.Ask(context.Background(), sockets[0], control.All, setting)
			if err == nil {
				rates[which], err = burst()
			}
			if which == 2 {
				status = now
			}
		}
		c.add("rate", rates[0])
		for i, rate := range rates {
			seconds[i] += 1 / rate
		}
	}
	if err == nil {
		c.add("on", change((seconds[0]+seconds[1])/2, seconds[2]))
		c.add("control", change(seconds[0], seconds[1]))
	}
	return status, err
}

// rateIn runs a benchmark, and finds its rate in what it prints.
func rateIn(pattern string, command ...string) (float64, error) {
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	found := regexp.MustCompile(pattern).FindSubmatch(out)
	if err != nil || found == nil {
		return 0, errors.Join(fmt.Errorf("%s gave no rate: %s", command[0], out), err)
	}
	return strconv.ParseFloat(string(found[1]), 64)
}

func redis(s *side, dir string) (func() (float64, error), error) {
	address := harness.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	if err := s.launch(nil, "redis-server", "--bind", host, "--port", port, "--dir", dir, "--save", ""); err != nil {
		return nil, err
	}
	return func() (float64, error) {
		// The benchmark's own figure is rounded to a quarter of a second.
		const requests = 10_000
		start := time.Now()
		_, err := rateIn(`"SET","([\d.]+)"`, "redis-benchmark", "-h", host, "-p", port, "-t", "set", "--csv", "-n", strconv.Itoa(requests))
		return requests / time.Since(start).Seconds(), err
	}, s.programs[0].AwaitPort(address)
}

func postgres(s *side, dir string) (func() (float64, error), error) {
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(servers) == 0 {
		return nil, errors.New("install postgresql")
	}
	const nobodysID = 65534 // it does not run as root
	tool := func(name string, args ...string) []string {
		return append([]string{"setpriv", fmt.Sprint("--reuid=", nobodysID), fmt.Sprint("--regid=", nobodysID), "--clear-groups",
			"--pdeathsig=TERM", filepath.Join(servers[0], name)}, args...)
	}
	address := harness.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	bench := func(args ...string) []string {
		return tool("pgbench", append(args, "-h", host, "-p", port, "-U", "bench", "postgres")...)
	}
	run := func(command []string) error {
		p, err := harness.Start(nil, command...)
		if err != nil {
			return err
		}
		return p.Wait()
	}
	if err := errors.Join(os.Chown(dir, nobodysID, nobodysID), run(tool("initdb", "-N", "-A", "trust", "-U", "bench", dir))); err != nil {
		return nil, err
	}
	if err := s.launch(nil, tool("postgres", "-D", dir, "-h", host, "-p", port, "-k", "")...); err != nil {
		return nil, err
	}
	if err := s.programs[0].AwaitOutput("ready to accept"); err != nil {
		return nil, err
	}
	return func() (float64, error) {
		return rateIn(`tps = ([\d.]+)`, bench("-S", "-n", "-c", "4", "-t", "2000")...)
	}, run(bench("-i", "-q"))
}

func getppid(*side, string) (func() (float64, error), error) {
	return func() (float64, error) {
		const calls = 1_000_000
		start := time.Now()
		for range calls {
			unix.Getppid()
		}
		return calls / time.Since(start).Seconds(), nil
	}, nil
}
