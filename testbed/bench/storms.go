package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/underspan/underspan/testbed/storm"
)

// through sends a storm through a stock collector, or through ours as the flags describe it.
func through(s storm.Storm, isStock bool) (storm.Result, error) {
	collector := storm.Collector{Program: *binary, Overlay: *overlay, Perf: *profile}
	if isStock {
		collector = storm.Collector{Stock: true}
	}
	result, err := s.Run(collector)
	if *logs {
		fmt.Print(result.Log)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", s.Name, err)
	}
	return result, nil
}

// paired sends a storm through a stock collector, and then through ours.
func paired(s storm.Storm) (base, ours storm.Result, err error) {
	base, err = through(s, true)
	if err == nil {
		ours, err = through(s, false)
	}
	return base, ours, err
}

// cores is the CPU that was spent for each second of load.
func cores(s storm.Storm, cpu time.Duration) float64 { return cpu.Seconds() / s.For.Seconds() }

// losses prints every figure of each storm of the differential test.
func losses() error {
	fmt.Println("| Storm | Collector | Spans made | Lost | Exports over 4 MiB | Bytes a span | Seconds | Service's cores | Collector's cores | Most resident, MiB | Requests right | Verdicts on slow spans |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|")
	for _, s := range storm.Storms {
		if !only.MatchString(s.Name) {
			continue
		}
		if *lasts > 0 {
			s = s.Lasting(*lasts)
		}
		for _, name := range []string{stock, "ours"} {
			if name == stock && *alone {
				continue
			}
			r, err := through(s, name == stock)
			if err != nil {
				return err
			}
			right, _ := r.Roots.Grade(s.Answers())
			fmt.Printf("| %s | %s | %d | %d | %d | %d | %.1f | %.2f | %.3f | %d | %s | %s |\n", s.Name, name, s.Spans(), s.Spans()-r.Spans, r.Oversized,
				r.Bytes/max(1, r.Spans), r.Took.Seconds(), cores(s, r.ServiceCPU), cores(s, r.CPU), r.PeakMemory>>20, share(right, s.Requests()), r.Slow)
		}
	}
	return nil
}

func storms() error {
	if err := openRequests(); err != nil {
		return err
	}
	fmt.Println("| Storm | Spans made | Lost, stock | Lost, ours | Cores, stock | Cores added | Most resident, MiB, stock | Ours | Requests right | Other cause | Verdicts on requests |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|")
	for _, s := range []storm.Storm{storm.NodeStorm, storm.StalledBackEnd} {
		if !only.MatchString(s.Name) {
			continue
		}
		base, ours, err := paired(s)
		if err != nil {
			return err
		}
		right, other := ours.Roots.Grade(s.Answers())
		fmt.Printf("| %s | %d | %d | %d | %.3f | %.3f | %d | %d | %s | %s | %s |\n", s.Name, s.Spans(), s.Spans()-base.Spans, s.Spans()-ours.Spans,
			cores(s, base.CPU), cores(s, ours.CPU-base.CPU), base.PeakMemory>>20, ours.PeakMemory>>20,
			share(right, s.Requests()), share(other, s.Requests()), ours.Roots)
	}
	return nil
}

// openRate is the rate of requests, which is the same at each number of open requests. With 32 open, each request
// still lasts over 100 ms.
const openRate = 250

// withOpen keeps so many requests open by the upstream's delay.
func withOpen(service storm.Service, open int) storm.Storm {
	delay := time.Duration(open) * time.Second / openRate
	return storm.Storm{
		Name: fmt.Sprintf("%s, %d open", service.Name, open), Service: service, Handler: storm.Call(delay),
		Load: storm.Load{Rate: openRate, For: max(10*time.Second, delay*3/2)},
	}
}

// openRequests measures the stock collector once for each service, as it gets the same spans at the same rate in each row.
func openRequests() error {
	fmt.Printf("The collector's CPU for each slow span, at %d requests a second\n\n", openRate)
	fmt.Println("| Service | Slow spans | Lost, stock | Lost, ours | Stock, µs | Added, µs | Right | Other cause | Verdicts |\n|---|--:|--:|--:|--:|--:|--:|--:|---|")
	perSlowSpan := func(r storm.Result) float64 { return float64(r.CPU.Microseconds()) / float64(max(1, r.Slow.Total())) }
	for _, service := range []storm.Service{storm.Go, storm.Node, storm.FastAPI, storm.Flask, storm.Java} {
		reference := withOpen(service, 320)
		baseline := sync.OnceValues(func() (storm.Result, error) { return through(reference, true) })
		for _, open := range []int{32, 320, 3200} {
			s := withOpen(service, open)
			if !only.MatchString(s.Name) {
				continue
			}
			base, err := baseline()
			if err != nil {
				return err
			}
			ours, err := through(s, false)
			if err != nil {
				return err
			}
			slow := ours.Slow.Total()
			right, other := ours.Slow.Grade(s.Answers())
			fmt.Printf("| %s | %d | %d | %d | %.0f | %.0f | %s | %s | %s |\n", s.Name, slow, reference.Spans()-base.Spans, s.Spans()-ours.Spans,
				perSlowSpan(base), perSlowSpan(ours)-perSlowSpan(base), share(right, slow), share(other, slow), ours.Slow)
		}
	}
	fmt.Println()
	return nil
}
