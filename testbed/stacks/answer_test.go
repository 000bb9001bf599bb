package stacks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func says(chain, party string) verdict { return verdict{chain: strings.Fields(chain), party: party} }

func (v verdict) withTrace(trace string) verdict { v.trace = trace; return v }

func (v verdict) withTimeout() verdict { v.timedOut = true; return v }

func (v verdict) queuedFor(n float64) verdict { v.queued = milliseconds(n); return v }

func TestClassify(t *testing.T) {
	var (
		plain    facts
		timedOut = facts{timedOut: true, othersTimeOut: true}
		held     = facts{culprits: []string{"holder"}}
		gaveUp   = facts{culprits: []string{"holder"}, timedOut: true}
		late     = facts{before: 300 * ms}
		node     = facts{stack: Stack{Runtime: "node"}}
		python   = facts{stack: Stack{Runtime: "python"}}
	)
	for _, c := range []struct {
		fault   Fault
		facts   facts
		verdict verdict
		want    Class
	}{
		{SlowSQL, plain, says("net.peer sleep", "postgres"), Right},
		{SlowSQL, plain, says("net.peer", "postgres"), Shallow},
		{SlowSQL, plain, says("net.peer sleep", noParty), Shallow},
		{SlowSQL, plain, says("", noParty), Unknown},
		{SlowSQL, plain, says("sleep", noParty), Wrong},
		{SlowSQL, plain, says("net.peer", theGenerator), Wrong},
		{SlowSQL, plain, says("net.peer sleep", "postgres").withTimeout(), Wrong},
		{SlowSQL, plain, says("lock.futex net.peer sleep", "postgres"), Wrong},
		{SlowSQL, facts{stack: Stack{handsOff: true}}, says("lock.futex net.peer sleep", "postgres"), Right},

		{BehindNginx, plain, says("net.peer net.peer sleep", "upstream"), Right},
		{BehindNginx, plain, says("net.peer", "nginx"), Shallow},
		{BehindNginx, plain, says("net.peer sleep", "nginx"), Wrong},
		{BehindNginx, plain, says("net.peer cpu.user", "nginx"), Wrong},
		{BehindNginx, plain, says("net.peer", "haproxy"), Wrong},
		{SlowUpstream, plain, says("lock.futex", theService), Shallow},
		{SlowUpstream, timedOut, says("net.peer", "upstream").withTimeout(), Right},
		{SlowUpstream, timedOut, says("net.peer", "upstream"), Shallow},
		{SlowUpstream, timedOut, says("sleep", noParty).withTimeout(), Wrong},

		{RowLock, plain, says("net.peer lock.database lock.database net.peer sleep", "batchjob"), Right},
		{RowLock, plain, says("net.peer lock.database", "postgres"), Shallow},
		{RowLock, plain, says("net.peer lock.futex net.peer sleep", "batchjob"), Shallow},
		{RowLock, timedOut, says("net.peer lock.database", "postgres").withTimeout(), Right},
		{RowLock, timedOut, says("net.peer sleep", "postgres"), Wrong},
		{RowLock, timedOut, says("net.peer lock.database net.peer", "upstream").withTimeout(), Wrong},

		{Pool, held, says("lock.pool net.peer sleep", "postgres").withTrace("holder"), Right},
		{Pool, held, says("lock.pool", noParty), Shallow},
		{Pool, held, says("lock.pool", noParty).withTrace("victim"), Wrong},
		{Pool, held, says("net.peer", noParty), Wrong},
		{Pool, gaveUp, says("lock.pool", noParty).withTrace("holder"), Shallow},
		{Pool, gaveUp, says("lock.pool", noParty).withTrace("holder").withTimeout(), Right},

		{RoundTrips, plain, says("net.round_trips", "postgres"), Right},
		{RoundTrips, plain, says("net.peer cpu.user", "postgres"), Shallow},
		{RoundTrips, plain, says("net.peer sleep", "postgres"), Wrong},

		{Compute, plain, says("cpu.user", noParty), Right},
		{Compute, plain, says("runtime.scheduler", noParty), Wrong},
		{BlockedLoop, held, says("runtime.scheduler", noParty).withTrace("holder"), Right},
		{BlockedLoop, held, says("runtime.scheduler", noParty).withTrace("victim"), Wrong},
		{BlockedLoop, plain, says("net.peer sleep", "upstream"), Wrong},
		{BlockedLoop, plain, says("queue.worker", noParty), Wrong},
		{BlockedLoop, late, says("queue.worker", noParty), Right},
		{BlockedLoop, python, says("lock.futex cpu.user", theService), Right},

		{Offload, plain, says("lock.futex sleep", theService), Right},
		{Offload, node, says("pipe.backpressure", theGenerator), Right},
		{Offload, node, says("sleep", noParty), Wrong},
		{OffloadQueue, plain, says("queue.worker sleep", theService), Right},
		{OffloadQueue, plain, says("lock.futex sleep", theService), Shallow},
		{ServerQueue, late, says("queue.worker", noParty).queuedFor(290), Right},
		{ServerQueue, late, says("net.accept_queue", noParty).queuedFor(100), Shallow},
		{ServerQueue, late, says("queue.worker", noParty).queuedFor(900), Wrong},

		{SlowDNS, plain, says("lock.futex net.dns", theService), Right},
		{SlowDNS, plain, says("net.peer", noParty), Wrong},
		{Collection, plain, says("lock.futex runtime.gc", theService), Right},
		{Collection, plain, says("runtime.scheduler", noParty), Shallow},
		{Collection, plain, says("cpu.user", noParty), Wrong},
		{Pause, plain, says("sleep", noParty), Right},
		{Pause, plain, says("net.peer", noParty), Wrong},
	} {
		got, why := classify(c.verdict, c.fault, c.facts)
		assert.Equal(t, c.want.String(), got.String(), "%s for %s: %s", c.verdict, c.fault, why)
	}
}

func TestEachIncidentHasItsClientsAndAnswers(t *testing.T) {
	for _, in := range Incidents {
		clients := 0
		for _, r := range in.roles {
			clients += r.clients
			for _, fault := range r.faults {
				class, _ := classify(says("disk.sync", noParty), fault, facts{})
				assert.Equal(t, Wrong, class, fault)
			}
		}
		assert.True(t, clients >= 8 && clients <= maxClients, "%s has %d clients", in.Name, clients)
	}
}
