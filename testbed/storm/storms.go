package storm

import (
	"strings"
	"time"
)

const ms = time.Millisecond

// NodeStorm has 1,000 requests open.
var NodeStorm = Storm{Name: "Node, slow upstream", Service: Node, Handler: Call(2 * time.Second), Load: Load{Rate: 500, For: 20 * time.Second}}

// StalledBackEnd has 7,000 slow spans a second, and goes on for 20 s after the back end is back.
var StalledBackEnd = Storm{
	Name: "stalled back end", Service: Go, Handler: SleepInSpan(150 * ms), Load: Load{Rate: 3500, For: 55 * time.Second},
	Pipeline: Limited, StallAfter: 5 * time.Second, StallFor: 30 * time.Second,
}

// Storms are incidents in which explaining could cost spans.
var Storms = []Storm{
	// With 25 requests open, and many waits in each span.
	{Name: "queries", Service: Go, Handler: Queries(10 * ms), Load: Load{Rate: 160, For: 20 * time.Second}},
	{Name: "queries, batch", Service: Go, Handler: Queries(10 * ms), Load: Load{Rate: 160, For: 20 * time.Second}, Pipeline: Batched},
	NodeStorm,
	{Name: "Node, watched upstream", Service: Node, Handler: NodeStorm.Handler, Load: NodeStorm.Load, WatchUpstream: true},
	StalledBackEnd,
	// With 9,600 slow spans a second.
	{Name: "packaged store", Service: Go, Handler: SleepInSpan(150 * ms), Load: Load{Rate: 4800, For: 20 * time.Second}, Pipeline: Packaged},
	{Name: "short of CPU", Service: Go, Handler: Call(200 * ms), Load: Load{Rate: 1000, For: 20 * time.Second}, Quota: 10 * ms},
	// The SDK's 512 spans are within 2% of gRPC's limit before anything is added.
	{
		Name: "large spans", Service: Go, Handler: Sleep(150 * ms),
		Load: Load{Rate: 500, For: 10 * time.Second, UserAgent: strings.Repeat("x", 7650)},
	},
	// Each burst ends 1,600 slow spans at once, and the SDK's queue holds 2,048.
	{Name: "bursts through middleware", Service: Go, Handler: Middleware(300 * ms), Load: Load{Rate: 400, For: 20 * time.Second, Burst: 200}, Pipeline: Batched},
}

// Lasting returns the storm with another length. A stall keeps its share of it.
func (s Storm) Lasting(d time.Duration) Storm {
	scale := d.Seconds() / s.For.Seconds()
	s.For, s.StallAfter, s.StallFor = d, time.Duration(scale*float64(s.StallAfter)), time.Duration(scale*float64(s.StallFor))
	return s
}
