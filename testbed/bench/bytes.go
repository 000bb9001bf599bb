package main

import (
	"fmt"
	"time"

	"github.com/underspan/underspan/testbed/storm"
)

// exportedBytes starts each collector afresh, so the spans that are explained for want of a baseline count.
func exportedBytes() error {
	const healthy, incident = 20 * time.Millisecond, 300 * time.Millisecond
	quick, python := storm.Load{Rate: 800, For: 5 * time.Second}, storm.Load{Rate: 150, For: 20 * time.Second}
	fmt.Println("| Traffic | Spans | Lost | Bytes a span, stock | Ours | Times | Times, compressed | Slow spans | Right |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, s := range []storm.Storm{
		{Name: "Healthy: Go, no work", Service: storm.Go, Handler: storm.Nothing(), Load: quick},
		{Name: "Healthy: Go, a 20 ms call", Service: storm.Go, Handler: storm.Call(healthy), Load: quick},
		{Name: "Healthy: Go, middleware", Service: storm.Go, Handler: storm.Middleware(healthy), Load: storm.Load{Rate: 400, For: 5 * time.Second}},
		{Name: "Healthy: FastAPI, a 20 ms call", Service: storm.FastAPI, Handler: storm.Call(healthy), Load: python},
		{Name: "Incident: Go, a 300 ms call", Service: storm.Go, Handler: storm.Call(incident), Load: quick},
		{Name: "Incident: Go, middleware", Service: storm.Go, Handler: storm.Middleware(incident), Load: storm.Load{Rate: 400, For: 5 * time.Second}},
		{Name: "Incident: Go, 12 queries", Service: storm.Go, Handler: storm.Queries(10 * time.Millisecond), Load: storm.Load{Rate: 160, For: 8 * time.Second}},
		{Name: "Incident: FastAPI, a 300 ms call", Service: storm.FastAPI, Handler: storm.Call(incident), Load: python},
	} {
		if !only.MatchString(s.Name) {
			continue
		}
		base, ours, err := paired(s)
		if err != nil {
			return err
		}
		// Sizes are for each span that arrived, so that a loss cannot look like a saving.
		times := func(bytes, baseBytes int) float64 {
			return float64(bytes) / float64(ours.Spans) / (float64(baseBytes) / float64(base.Spans))
		}
		right, _ := ours.Slow.Grade(s.Answers())
		fmt.Printf("| %s | %d | %d | %d | %d | %.2f | %.2f | %d | %s |\n", s.Name, s.Spans(), s.Spans()-ours.Spans,
			base.Bytes/max(1, base.Spans), ours.Bytes/max(1, ours.Spans), times(ours.Bytes, base.Bytes), times(ours.WireBytes, base.WireBytes),
			ours.Slow.Total(), share(right, ours.Slow.Total()))
	}
	return nil
}
