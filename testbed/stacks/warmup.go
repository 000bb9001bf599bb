package stacks

import (
	"slices"
	"sync"
	"time"
)

const (
	// Each route gets warmClients*warmRounds quick requests, which is more than its baseline needs.
	warmClients, warmRounds = 3, 12
	warmQueries             = 5
	// coldPause follows each route's first request. A cold WebFlux can leave a request unanswered that comes at once after another.
	coldPause = 100 * ms

	// An N+1 request is to last manyLasts, with no more queries than leave room in an SDK's queue of 2,048 spans.
	manyLasts              = 170 * ms
	minQueries, maxQueries = 100, 1800
)

// quickPaths are the healthy forms of the routes.
var quickPaths = []string{
	"/healthy", "/sql?ms=1", "/hasty?ms=1", "/healthy", "/update?id=2", "/update?id=3&timeout=1000", "/many?n={queries}", "/healthy",
	"/call?url={upstream}1", "/call?url={nginx}1&timeout=5000", "/call?url={nginx_keepalive}1", "/call?url={haproxy}1", "/resolve?url={upstream}1",
	"/fanout?url={upstream}1&url={upstream}1&url={upstream}1", "/healthy", "/compute?ms=1", "/offload?ms=1{fifo}", "/pause?ms=1",
}

// warmUp gets lazy imports, the JIT and new connections out of the way, since they would be causes of their own. It
// also lets the collector learn what is usual.
func (ld *load) warmUp() {
	for _, path := range quickPaths {
		ld.send(0, Request{Path: path})
		time.Sleep(coldPause)
	}
	ld.together(warmClients, func(client int) {
		for range warmRounds {
			for _, path := range quickPaths {
				ld.send(client, Request{Path: path})
				time.Sleep(10 * ms)
			}
		}
	})
	for path, clients := range map[string]int{"/sql?ms=80": 12, "/hasty?ms=80": 4, "/call?url={upstream}80": 16} {
		ld.together(clients, func(client int) { ld.send(client, Request{Path: path}) })
	}
	if slices.ContainsFunc(ld.life.incidents, func(in Incident) bool { return in.Name == "n_plus_one" }) {
		ld.chooseQueries()
	}
	time.Sleep(incidentGap)
}

func (ld *load) together(clients int, run func(client int)) {
	var wg sync.WaitGroup
	for client := range clients {
		wg.Go(func() { run(client) })
	}
	wg.Wait()
}

// chooseQueries sizes an N+1 request by the quickest of a few trials.
func (ld *load) chooseQueries() {
	ld.queries = minQueries
	quickest := requestTimeout
	for range 5 {
		r := ld.send(0, Request{Path: "/many?n={queries}"})
		quickest = min(quickest, max(r.Timing[inSQL], 1))
		time.Sleep(50 * ms)
	}
	ld.queries = min(max(minQueries, int(minQueries*manyLasts/quickest)), maxQueries)
}
