package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// shape is the whole of a side's load, which its processes share.
type shape struct{ processes, threads, connections, spans, switches int }

func (s *side) pace(load shape, keys string) error {
	each := func(n int) string { return strconv.Itoa(max(1, n/load.processes)) }
	for range load.processes {
		if err := s.launch(nil, harness.Path("bin", "paced"), "-threads", each(load.threads), "-connections", each(load.connections),
			"-spans", each(load.spans), "-switches", strconv.Itoa(load.switches)); err != nil {
			return err
		}
	}
	return s.collect(keys)
}

// scale runs a stock side and ours at once, at the same steady pace. Nothing is shed
// but the syscall probes, so that the governor cannot hide a cost that grows.
func scale() error {
	fmt.Printf("CPU that is added to a span, in µs: the median of %d rounds (least to most)\n\n", *rounds)
	fmt.Println("| Ten times the | Processes | Threads | Connections | Spans a second | Added | Against the first |\n|---|--:|--:|--:|--:|--:|--:|")
	var first float64
	for _, row := range []struct {
		name string
		shape
	}{
		{"", shape{2, 20, 40, 500, 0}}, {"processes", shape{20, 20, 40, 500, 0}}, {"threads", shape{2, 200, 40, 500, 0}},
		{"connections", shape{2, 20, 400, 500, 0}}, {"span rate", shape{2, 20, 40, 5000, 0}},
	} {
		var added []float64
		for range *rounds {
			cost, err := addedPerSpan(row.shape)
			if err != nil {
				return err
			}
			added = append(added, cost)
		}
		if first == 0 {
			first = median(added)
		}
		fmt.Printf("| %s | %d | %d | %d | %d | %s | %.2f |\n", row.name, row.processes, row.threads, row.connections, row.spans, spread(added), median(added)/first)
	}
	return nil
}

func addedPerSpan(load shape) (added float64, err error) {
	const warmUp, window = 2 * time.Second, 5 * time.Second
	var plain, ours side
	defer func() { err = errors.Join(err, plain.stop(), ours.stop()) }()
	if err := errors.Join(plain.pace(load, stock), ours.pace(load, "overhead_budget: 100%, probes: {syscalls: {enabled: false}}")); err != nil {
		return 0, err
	}
	time.Sleep(warmUp)
	a, b, spans := plain.cost(), ours.cost(), window.Seconds()*float64(load.spans)
	time.Sleep(window)
	return ours.cost().since(b, spans).total() - plain.cost().since(a, spans).total(), nil
}

// memory samples both collectors' resident memory every second, and prints its most in
// each tenth of the time. The switches are the traced process's, so none is left out.
func memory() (err error) {
	var plain, ours side
	defer func() { err = errors.Join(err, plain.stop(), ours.stop()) }()
	if err := errors.Join(plain.pace(shape{1, 2, 8, 10_000, 0}, stock), ours.pace(shape{1, 2, 8, 10_000, 100_000}, *keys)); err != nil {
		return err
	}
	fmt.Println("| Minutes | Stock collector, MiB | Ours | Over | Switches a second | Joined |\n|--:|--:|--:|--:|--:|--:|")
	const parts = 10
	for start, part := time.Now(), 1; part <= parts; part++ {
		var most [2]float64
		began, switched := time.Now(), ours.programs[0].Switches()
		for ; time.Since(start) < *soak/parts*time.Duration(part); time.Sleep(time.Second) {
			for i, s := range []*side{&plain, &ours} {
				most[i] = max(most[i], statusOf(fmt.Sprintf("/proc/%d/status", s.collector.Process.Pid), "VmRSS")/1024)
			}
		}
		rate := (ours.programs[0].Switches() - switched) / time.Since(began).Seconds()
		spans, err := ours.spans()
		if err != nil {
			return err
		}
		fmt.Printf("| %.1f | %.0f | %.0f | %.0f | %.0f | %.1f%% |\n", time.Since(start).Minutes(), most[0], most[1], most[1]-most[0], rate, joined(spans))
	}
	return nil
}

// statusOf sums the fields of /proc/PID/status whose names have a suffix.
func statusOf(path, field string) (sum float64) {
	text, _ := os.ReadFile(path)
	for _, found := range regexp.MustCompile(field+`:\s+(\d+)`).FindAllSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(string(found[1]), 64)
		sum += n
	}
	return sum
}
