package stacks

import (
	"fmt"
	"slices"
	"time"
)

// Incident is a mix of clients, some of whose requests meet a fault.
type Incident struct {
	Name  string
	roles []role
	// before and after are paths that set the fault up and take it down.
	before, after string
	// workers, unless it is 0, is the number of request threads that the service must have.
	workers int
	// viaPgBouncer says that the service must reach its database through PgBouncer.
	viaPgBouncer bool
	// timesOut says that some requests must end by a timeout.
	timesOut bool
	// lasts is set where the usual time gives too few slow requests to tell a share of 5%.
	lasts time.Duration
}

// role is a group of closed-loop clients that send the same kind of request.
type role struct {
	name    string
	clients int
	// path has placeholders in braces, which [load.expand] fills in.
	path string
	// lasts is the least value of {ms}. Each request draws one of up to half as much again.
	lasts time.Duration
	// think is the mean time from an answer to the next request.
	think time.Duration
	// faults gives the fault that explains each phase. Time in any other phase has no known cause.
	faults faults
}

type faults map[phase]Fault

const ms = time.Millisecond

func healthy(clients int, f faults) role {
	return role{"healthy", clients, "/healthy", 0, 100 * ms, f}
}

func slow(clients int, path string, lasts time.Duration, f faults) role {
	return role{"slow", clients, path, lasts, 60 * ms, f}
}

func slowCalls(name, server string, f Fault) Incident {
	return Incident{Name: name, roles: []role{slow(8, "/call?url={"+server+"}{ms}", 180*ms, faults{inCall: f}), healthy(4, nil)}}
}

func fullWorkerQueue(name string, workers, slowClients, healthyClients int) Incident {
	return Incident{Name: name, workers: workers, roles: []role{
		slow(slowClients, "/pause?ms={ms}", 70*ms, faults{outsideHandler: ServerQueue, inWork: Pause}),
		healthy(healthyClients, faults{outsideHandler: ServerQueue}),
	}}
}

// stalling returns one client whose requests hold up the whole service, and the clients that it holds up.
func stalling(path string, lasts, think time.Duration, own, others Fault) []role {
	return []role{
		{stalls, 1, path, lasts, think, faults{inWork: own}},
		{"caller", 7, "/call?url={upstream}{ms}", 15 * ms, 100 * ms, faults{inStall: others}},
		healthy(4, faults{inStall: others}),
	}
}

// stalls is the name of a role whose work holds up other requests.
const stalls = "stalls"

// Incidents are all the incidents, in the order in which a service suffers them. A service's main pool has 10
// connections, its hasty pool 4, and its worker pool 4 threads.
var Incidents = []Incident{
	{Name: "slow_sql", roles: []role{slow(6, "/sql?ms={ms}", 180*ms, faults{inSQL: SlowSQL}), healthy(4, nil)}},
	{Name: "row_lock", roles: []role{slow(6, "/update?id=1", 0, faults{inSQL: RowLock}), healthy(4, nil)}},
	{Name: "row_lock_timeout", timesOut: true, roles: []role{slow(6, "/update?id=1&timeout=150", 0, faults{inSQL: RowLock}), healthy(4, nil)}},
	{Name: "pool", roles: []role{
		slow(21, "/sql?ms={ms}", 220*ms, faults{inPool: Pool, inSQL: SlowSQL}),
		healthy(10, faults{inPool: Pool}),
	}},
	{Name: "pool_timeout", timesOut: true, roles: []role{
		slow(7, "/hasty?ms={ms}", 700*ms, faults{inPool: Pool, inSQL: SlowSQL}),
		{"victim", 4, "/hasty?ms=1", 0, 100 * ms, faults{inPool: Pool}},
		healthy(5, nil),
	}},
	{Name: "n_plus_one", lasts: 12 * time.Second, roles: []role{{"slow", 1, "/many?n={queries}", 0, 200 * ms, faults{inSQL: RoundTrips}}, healthy(7, nil)}},
	slowCalls("upstream", "upstream", SlowUpstream),
	slowCalls("upstream_nginx", "nginx", BehindNginx),
	slowCalls("upstream_nginx_keepalive", "nginx_keepalive", BehindNginx),
	slowCalls("upstream_haproxy", "haproxy", BehindHAProxy),
	{Name: "timeout", timesOut: true, roles: []role{
		slow(8, "/call?url={upstream}600&timeout={ms}", 180*ms, faults{inCall: SlowUpstream}), healthy(4, nil),
	}},
	{Name: "fan_out", roles: []role{
		slow(5, "/fanout?url={upstream}20&url={upstream}130&url={upstream}{ms}", 200*ms, faults{inCall: SlowUpstream}), healthy(3, nil),
	}},
	{Name: "blocked_loop", roles: stalling("/compute?ms={ms}", 200*ms, 300*ms, Compute, BlockedLoop)},
	{Name: "offload", roles: []role{slow(3, "/offload?ms={ms}{fifo}", 180*ms, faults{inWork: Offload}), healthy(5, nil)}},
	{Name: "offload_queue", roles: []role{
		slow(16, "/offload?ms={ms}{fifo}", 100*ms, faults{inQueue: OffloadQueue, inWork: Offload}), healthy(8, nil),
	}},
	// libuv runs two lookups at a time, so a third would wait for a worker and not for the name server.
	{Name: "dns", roles: []role{slow(2, "/resolve?url={new_name}0", 0, faults{inCall: SlowDNS}), healthy(6, nil)}},
	{Name: "pause", roles: []role{slow(8, "/pause?ms={ms}", 180*ms, faults{inWork: Pause}), healthy(4, nil)}},
	{Name: "collection", lasts: 6 * time.Second, before: "/ballast?on=1", after: "/ballast?on=0", roles: stalling("/collect", 0, 400*ms, Collection, Collection)},
	// The service may have only four request threads here.
	{Name: "sql_pgbouncer", viaPgBouncer: true, roles: []role{slow(3, "/sql?ms={ms}", 180*ms, faults{inSQL: BehindPgBouncer}), healthy(5, nil)}},
	fullWorkerQueue("worker_queue", 4, 20, 10),
	fullWorkerQueue("worker_queue_sync", 1, 5, 3),
}

// ChooseIncidents returns the named incidents, or all if none is named.
func ChooseIncidents(names []string) ([]Incident, error) {
	for _, name := range names {
		if !slices.ContainsFunc(Incidents, func(in Incident) bool { return in.Name == name }) {
			return nil, fmt.Errorf("there is no incident %q", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(Incidents), func(in Incident) bool {
		return len(names) > 0 && !slices.Contains(names, in.Name)
	}), nil
}

func (in Incident) faultsOf(name string) faults {
	for _, r := range in.roles {
		if r.name == name {
			return r.faults
		}
	}
	return nil
}
