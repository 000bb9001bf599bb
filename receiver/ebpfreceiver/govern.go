package ebpfreceiver

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/app/control"
	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/kernel/governor"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/internal/replay/flight"
	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

const (
	// Waking the collector has a cost too, so a sample follows a drain, and is at least
	// this long. Only sampling and rate limits need a timer.
	leastSample, limitTick = 10 * time.Millisecond, 50 * time.Millisecond
	// The cost that is reported is a running mean over about this long.
	meanOver    = 5 * time.Second
	retryAfter  = time.Minute
	steadyAfter = time.Second
	// warnAbove is the share of the node's CPU at which the cost is logged.
	warnAbove = 0.05
)

// board attaches the groups that the configuration, the operator, the limits and the
// governor together allow.
type board struct {
	id             string
	config         *Config
	logger, seldom *zap.Logger
	telemetry      *metadata.TelemetryBuilder
	probes         *probe.Probes
	recorder       *flight.Recorder // nil without one
	spans          atomic.Bool      // some have come since the last sample
	flush          func()
	nudged         chan struct{}
	// spent is the collector's own CPU time since the last sample, and shed the
	// timeline.Detail that is shed, or was since the last chunk.
	spent         atomic.Int64
	shed, wasShed atomic.Uint32

	// closed is written under both locks.
	closing sync.RWMutex
	closed  bool

	mu       sync.Mutex
	riders   []rider
	meter    *probe.Meter
	governor *governor.Governor
	limiter  *governor.Limiter
	limited  timeline.Detail
	attached timeline.Detail
	failures map[string]error
	// failed is when a group failed to be switched on. One that failed at the start is
	// tried again only on an operator's word.
	failed map[string]time.Time
	// changed is when the details that are shed last did.
	sampled, changed time.Time
	// costs are running means, of each group and rider. The rest of the collector's is under 0.
	costs map[timeline.Detail]float64
}

func (b *board) start(riders []rider) {
	b.riders, b.costs = riders, map[timeline.Detail]float64{}
	b.meter, b.sampled, b.failures = b.probes.Meter(), time.Now(), map[string]error{}
	b.failed = map[string]time.Time{}
	b.governor, b.limiter = governor.New(float64(b.config.OverheadBudget)), governor.NewLimiter(b.config.limits())
	for _, status := range b.probes.Statuses {
		if status.Err != nil {
			b.failures[status.Group.Name] = status.Err
		} else {
			b.attached |= timeline.DetailOf(status.Group.Name)
		}
	}
	_, _, _ = b.meter.Read() // loading is not the cost of watching
	b.apply()
}

// nudge asks for a sample. Detaching takes long, so drains do not wait for it.
func (b *board) nudge() {
	select {
	case b.nudged <- struct{}{}:
	default:
	}
}

func (b *board) run(quit <-chan struct{}) {
	var tick <-chan time.Time
	if b.config.hasLimits() {
		tick = time.Tick(limitTick)
	}
	for {
		select {
		case <-quit:
			return
		case <-tick:
		case <-b.nudged:
		}
		b.sample()
	}
}

func (b *board) sample() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.sampled) < leastSample {
		return
	}
	usage, cpus, err := b.meter.Read()
	if err != nil {
		b.seldom.Warn("The probes' cost could not be read", zap.Error(err))
		return
	}
	now := time.Now()
	s := governor.Sample{Elapsed: now.Sub(b.sampled), CPUs: cpus, Collector: time.Duration(b.spent.Swap(0)), Spans: b.spans.Swap(false) || b.config.ExportTimeline}
	b.sampled = now
	for i, u := range usage {
		s.Parts[i] = u
		b.average(1<<i, u.Time, s)
	}
	for _, r := range b.riders {
		if spent := r.Spent(); r.Detail() == 0 {
			s.Collector += spent
		} else {
			s.Parts[r.Detail().Index()].Time = spent
			b.average(r.Detail(), spent, s)
		}
	}
	b.average(0, s.Collector, s)
	if cost := b.cost(); cost > warnAbove {
		b.seldom.Warn("Watching costs over 5% of the node's CPU; narrow 'targets', or see `underspan control`", zap.String("cost", fmt.Sprintf("%.1f%%", 100*cost)))
	}
	// With the kill switch thrown, a low cost is no reason to restore anything.
	if b.settings()[control.All] != control.Off {
		b.governor.Observe(s)
		b.limited = b.limiter.Observe(s)
	}
	shed := b.shed.Load()
	b.spent.Add(int64(cpubudget.CPUTime(b.apply)))
	if b.shed.Load() != shed {
		b.changed = now
	}
	if now.Sub(b.changed) < steadyAfter {
		usage = nil // the governor may have more steps to take
	}
	if err := b.meter.Expect(usage, s.Elapsed, b.config.DrainInterval); err != nil {
		b.seldom.Warn("The probes could not be told what load to expect", zap.Error(err))
	}
}

func (b *board) average(part timeline.Detail, spent time.Duration, s governor.Sample) {
	share := float64(spent) / float64(s.Elapsed) / float64(s.CPUs)
	b.costs[part] += (share - b.costs[part]) * min(1, float64(s.Elapsed)/float64(meanOver))
}

func (b *board) cost() (sum float64) {
	for _, c := range b.costs {
		sum += c
	}
	return sum
}

// whyNot says why a group must be detached, or is "". shed is set if that is for its cost.
func (b *board) whyNot(name string, set map[string]control.Setting) (why string, shed bool) {
	group := timeline.DetailOf(name)
	switch {
	case set[control.All] == control.Off:
		return "the kill switch is thrown", false
	case set[name] == control.Off:
		return "it is switched off", false
	case b.failures[name] != nil:
		return b.failures[name].Error(), false
	case set[name] != control.On && !b.config.group(name).Enabled:
		return "it is not enabled", false
	case b.governor.Shed()&group != 0:
		return "it is shed for the budget", true
	case b.limited&timeline.Scheduler != 0 || b.limited&group != 0 && set[name] != control.On:
		return "it is held to its sampling or its rate", true
	}
	return "", false
}

// apply brings the probes in line. The caller holds mu, or is alone.
func (b *board) apply() {
	set := b.settings()
	for name, at := range b.failed {
		if time.Since(at) > retryAfter {
			delete(b.failures, name)
			delete(b.failed, name)
		}
	}
	var pinned, wanted timeline.Detail
	for name, to := range set {
		if to == control.On {
			pinned |= timeline.DetailOf(name)
		}
	}
	if b.config.ExportTimeline {
		pinned |= timeline.Untraced // a gateway does not say which processes send spans
	}
	b.governor.Pin(pinned)
	shed := b.governor.Shed() &^ timeline.Groups
	var leaving []probe.Group
	for _, g := range probe.Groups {
		group := timeline.DetailOf(g.Name)
		why, forCost := b.whyNot(g.Name, set)
		if forCost {
			shed |= group
		}
		if why == "" {
			wanted |= group
		} else if b.attached&group != 0 {
			leaving = append(leaving, g)
		}
	}
	b.wasShed.Or(uint32(shed))
	if was := timeline.Detail(b.shed.Swap(uint32(shed))); was != shed {
		b.logger.Debug("The details that are shed have changed", zap.Strings("shed", shed.Names()))
		if more := shed &^ was &^ b.limited &^ timeline.Syscalls; more != 0 {
			b.seldom.Info("Shedding detail to keep within 'overhead_budget'", zap.Strings("shed", shed.Names()))
		}
	}
	err := b.probes.Shed(shed&timeline.Untraced != 0, shed&timeline.GoQueues != 0)
	if set[control.All] == control.Off {
		err = errors.Join(err, b.probes.Stop())
	} else if len(leaving) > 0 {
		err = errors.Join(err, b.probes.Detach(leaving...))
	}
	b.attached &= wanted
	for _, g := range probe.Groups {
		if group := timeline.DetailOf(g.Name); wanted&^b.attached&group == 0 {
			continue
		} else if failed := b.probes.Attach(g); failed != nil {
			b.failures[g.Name], b.failed[g.Name], err = failed, time.Now(), errors.Join(err, failed)
		} else {
			b.attached |= group
			b.flush() // a chunk lacks a group that was detached for any part of it
		}
	}
	for _, r := range b.riders {
		err = errors.Join(err, r.Steer(b.attached, shed))
	}
	if err != nil {
		b.seldom.Warn("A group of probes could not be switched", zap.Error(err))
	}
}

// takeShed names the details that have been shed at any time since the last call.
func (b *board) takeShed() []string {
	return (timeline.Detail(b.wasShed.Swap(b.shed.Load())|b.shed.Load()) &^ timeline.Riders).Names()
}

// traced notes that a process sends spans. It does not wait for a group to be switched.
func (b *board) traced(pid record.PID, started record.Time) {
	b.closing.RLock()
	defer b.closing.RUnlock()
	if !b.closed {
		_ = b.probes.Traced(pid, started) // a failure only thins its records
	}
}

func (b *board) close() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.riders {
		err = errors.Join(err, r.Close())
	}
	b.closing.Lock()
	defer b.closing.Unlock()
	b.closed = true
	return errors.Join(err, b.probes.Close())
}
