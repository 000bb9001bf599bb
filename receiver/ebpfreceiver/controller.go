package ebpfreceiver

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/kernel/governor"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

const (
	// Waking the collector has a cost too, so the probes' cost is sampled after a drain, at most every
	// minSampleInterval. Only the groups' sampling and rate limits need a timer, which ticks every limitTick.
	minSampleInterval, limitTick = 10 * time.Millisecond, 50 * time.Millisecond
	// The cost that is reported is a running mean over about this long.
	meanOver = 5 * time.Second
	// retryAfter is when a group that failed to attach is tried again.
	retryAfter = time.Minute
	// steadyAfter is how long the governor must have changed nothing before the probes are told what load to expect.
	steadyAfter = time.Second
	// logShedEvery is how often the log may list what is shed.
	logShedEvery = time.Minute
	// warnAbove is the share of the node's CPU at which the cost is logged, unless the budget is the whole node.
	warnAbove = 0.05
)

// controller attaches the groups of probes that the configuration, the operator, the limits and the
// governor together allow.
type controller struct {
	id                  string
	config              *Config
	switches            *hub.Switches
	logger, rateLimited *zap.Logger
	telemetry           *metadata.TelemetryBuilder
	probes              *probe.Probes
	recorder            *governedRecorder // nil without a flight recorder
	spans               atomic.Bool       // set if spans have been explained since the last sample
	wantsShortSpans     atomic.Bool       // set once a processor has asked for them
	flush               func()
	sampleWanted        chan struct{}
	// spent is the collector's own CPU time since the last sample.
	spent atomic.Int64
	// shed is the timeline.Detail that is shed now, and wasShed all that has been shed since the last chunk.
	shed, wasShed atomic.Uint32

	// closed is written under both closing and mu, so either lock is enough to read it.
	closing sync.RWMutex
	closed  bool

	mu       sync.Mutex
	status   *statusReporter
	features []feature
	meter    *probe.Meter
	governor *governor.Governor
	limiter  *governor.Limiter
	// unaffordable are the details that the governor or 'always_shed' sheds.
	unaffordable timeline.Detail
	// limited are the groups that their sampling or rate limit keeps detached for now.
	limited  timeline.Detail
	attached timeline.Detail
	// failures has the error of each group that could not be attached, by name.
	failures map[string]error
	// failed is when each group failed to be attached again. A group that failed at the start is
	// not listed, and is tried again only when an operator asks.
	failed map[string]time.Time
	// sampled is when the cost was last sampled, and changed when a detail was last shed or restored.
	sampled, changed time.Time
	// logged is what the log listed as shed at loggedAt, less what has been restored since.
	logged   timeline.Detail
	loggedAt time.Time
	// costs are running means of the share of the node's CPU, for each group and feature. The
	// collector's other work is under the key 0.
	costs map[timeline.Detail]float64
}

func (c *controller) start(features []feature) {
	c.features, c.costs = features, map[timeline.Detail]float64{}
	c.meter, c.sampled, c.failures = c.probes.Meter(), time.Now(), map[string]error{}
	c.failed = map[string]time.Time{}
	c.governor, c.limiter = governor.New(float64(c.config.OverheadBudget)), governor.NewLimiter(c.config.limits())
	for _, status := range c.probes.Statuses {
		if status.Err != nil {
			c.failures[status.Group.Name] = status.Err
		} else {
			c.attached |= timeline.DetailOf(status.Group.Name)
		}
	}
	_, _, _ = c.meter.Read() // loading is not the cost of watching
	c.apply()
}

// requestSample asks for a sample of the cost. A sample may detach probes, which takes long, so drains do not wait for it.
func (c *controller) requestSample() {
	select {
	case c.sampleWanted <- struct{}{}:
	default:
	}
}

func (c *controller) run(quit <-chan struct{}) {
	var tick <-chan time.Time
	if c.config.hasLimits() {
		tick = time.Tick(limitTick)
	}
	for {
		select {
		case <-quit:
			return
		case <-tick:
		case <-c.sampleWanted:
		}
		c.mu.Lock()
		c.sample()
		c.mu.Unlock()
	}
}

// sample gives the governor the cost since the last sample, and applies what it decides. The caller holds mu.
func (c *controller) sample() {
	if time.Since(c.sampled) < minSampleInterval {
		return
	}
	usage, cpus, err := c.meter.Read()
	if err != nil {
		c.rateLimited.Warn("The probes' cost could not be read", zap.Error(err))
		return
	}
	now := time.Now()
	s := governor.Sample{Elapsed: now.Sub(c.sampled), CPUs: cpus, Collector: time.Duration(c.spent.Swap(0)), Spans: c.spans.Swap(false) || c.config.ExportTimeline}
	c.sampled = now
	for i, u := range usage {
		s.Parts[i] = u
		c.average(1<<i, u.Time, s)
	}
	for _, f := range c.features {
		if spent := f.Spent(); f.Detail() == 0 {
			s.Collector += spent
		} else {
			s.Parts[f.Detail().Index()].Time = spent
			c.average(f.Detail(), spent, s)
		}
	}
	c.average(0, s.Collector, s)
	if cost := c.cost(); cost > warnAbove && c.config.OverheadBudget < 1 {
		c.rateLimited.Warn("Watching costs over 5% of the node's CPU; narrow 'targets', or see `underspan control`", zap.String("cost", fmt.Sprintf("%.1f%%", 100*cost)))
	}
	// With the kill switch thrown, a low cost is no reason to restore anything.
	if c.settings()[control.All] != control.Off {
		c.governor.Observe(s)
		c.limited = c.limiter.Observe(s)
	}
	shed := c.shed.Load()
	c.spent.Add(int64(cpubudget.CPUTime(c.apply)))
	if c.shed.Load() != shed {
		c.changed = now
	}
	if now.Sub(c.changed) < steadyAfter {
		usage = nil // the governor may have more steps to take
	} else {
		c.logShed()
	}
	if err := c.meter.Expect(usage, s.Elapsed, c.config.DrainInterval); err != nil {
		c.rateLimited.Warn("The probes could not be told what load to expect", zap.Error(err))
	}
}

// logShed lists what the governor sheds, if that has more than its last list. Syscalls and short spans alone are too usual to log.
func (c *controller) logShed() {
	shed := timeline.Detail(c.shed.Load()) & c.governor.Shed()
	c.logged &= shed
	if shed&^(c.logged|timeline.Syscalls|timeline.ShortSpans) != 0 && time.Since(c.loggedAt) >= logShedEvery {
		c.logged, c.loggedAt = shed, time.Now()
		c.logger.Info("Shedding detail to keep within 'overhead_budget'", zap.Strings("shed", shed.Names()))
	}
}

func (c *controller) average(part timeline.Detail, spent time.Duration, s governor.Sample) {
	share := float64(spent) / float64(s.Elapsed) / float64(s.CPUs)
	c.costs[part] += (share - c.costs[part]) * min(1, float64(s.Elapsed)/float64(meanOver))
}

func (c *controller) cost() (sum float64) {
	for _, cost := range c.costs {
		sum += cost
	}
	return sum
}

// whyNot says why a group must be detached, or returns "". shed is set if the group is shed for its
// cost, in whole or in part.
func (c *controller) whyNot(g probe.Group, set map[string]control.Setting) (why string, shed bool) {
	name, group := g.Name, timeline.DetailOf(g.Name)
	switch {
	case set[control.All] == control.Off:
		return "the kill switch is thrown", false
	case set[name] == control.Off:
		return "it is switched off", false
	case c.failures[name] != nil:
		return c.failures[name].Error(), false
	case set[name] != control.On && !c.config.group(name).Enabled:
		return "it is not enabled", false
	case c.unaffordable&group != 0 && (c.unaffordable&timeline.Scheduler != 0 || !c.probes.ShedsInPart(g)):
		return "it is shed for the budget", true
	case c.limited&timeline.Scheduler != 0 || c.limited&group != 0 && set[name] != control.On:
		return "it is held to its sampling or its rate", true
	}
	return "", c.unaffordable&group != 0
}

// apply attaches and detaches groups as whyNot decides, and adjusts the features. The caller holds mu,
// unless the controller is still starting.
func (c *controller) apply() {
	set := c.settings()
	for name, at := range c.failed {
		if time.Since(at) > retryAfter {
			delete(c.failures, name)
			delete(c.failed, name)
		}
	}
	var pinned, wanted timeline.Detail
	for name, to := range set {
		if to == control.On {
			pinned |= timeline.DetailOf(name)
		}
	}
	if c.config.ExportTimeline {
		pinned |= timeline.Untraced // a gateway does not say which processes send spans
	}
	if recorder := c.config.Recorder.Get(); recorder != nil && recorder.Pinned {
		pinned |= timeline.Recorder
	}
	c.governor.Pin(pinned)
	if c.config.ExportTimeline || c.wantsShortSpans.Load() {
		c.governor.WantShortSpans()
	}
	c.unaffordable = c.governor.Shed() | timeline.DetailOf(c.config.AlwaysShed...)&^pinned
	shed := c.unaffordable &^ timeline.Groups
	var leaving []probe.Group
	for _, g := range probe.Groups {
		group := timeline.DetailOf(g.Name)
		why, forCost := c.whyNot(g, set)
		if forCost {
			shed |= group
		}
		if why == "" {
			wanted |= group
		} else if c.attached&group != 0 {
			leaving = append(leaving, g)
		}
	}
	c.wasShed.Or(uint32(shed))
	was := timeline.Detail(c.shed.Swap(uint32(shed)))
	if was != shed {
		c.logger.Debug("The details that are shed have changed", zap.Strings("shed", shed.Names()))
	}
	err := c.probes.Shed(shed)
	if set[control.All] == control.Off {
		err = errors.Join(err, c.probes.Stop())
	} else if len(leaving) > 0 {
		err = errors.Join(err, c.probes.Detach(leaving...))
	}
	c.attached &= wanted
	for _, g := range probe.Groups {
		if group := timeline.DetailOf(g.Name); wanted&(^c.attached|was&^shed)&group == 0 {
			continue
		} else if failed := c.probes.Attach(g); failed != nil {
			c.failures[g.Name], c.failed[g.Name], err = failed, time.Now(), errors.Join(err, failed)
		} else {
			c.attached |= group
			c.flush() // a chunk lacks a group that was detached for any part of it
		}
	}
	c.status.reportGroups(c.failures)
	for _, f := range c.features {
		err = errors.Join(err, f.Adjust(c.attached, shed))
	}
	if err != nil {
		c.rateLimited.Warn("A group of probes could not be switched", zap.Error(err))
	}
}

// takeShed names the details that have been shed at any time since the last call.
func (c *controller) takeShed() []string {
	return (timeline.Detail(c.wasShed.Swap(c.shed.Load())|c.shed.Load()) &^ timeline.OutsideTimeline).Names()
}

// traced notes that a process sends spans. It does not take mu, so as not to wait while a group is switched.
func (c *controller) traced(pid record.PID, started record.Time) {
	c.closing.RLock()
	defer c.closing.RUnlock()
	if !c.closed {
		_ = c.probes.Traced(pid, started) // after a failure, the process's records only stay thinned
	}
}

func (c *controller) close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.features {
		err = errors.Join(err, f.Close())
	}
	c.closing.Lock()
	defer c.closing.Unlock()
	c.closed = true
	return errors.Join(err, c.probes.Close())
}
