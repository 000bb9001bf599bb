package causalprocessor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxSources bounds the timelines of a gateway. The source that has been silent
// the longest makes room.
const maxSources = 64

// A remote source that has been silent this long is not waited for.
const maxSilence = 10 * time.Second

// A span under shortSpan may lack its records while the receiver sheds timeline.ShortSpans.
const shortSpan = join.MaxQuickRequest

// source is the timeline of one ebpf receiver.
type source struct {
	*timeline.Timeline
	receiver  hub.Receiver // nil if the receiver is in another collector
	lastChunk time.Time
	spans     follow.Spans
	backlog   join.Backlog
	recent    join.Recent
	standIns  standIns
}

// newSource returns a source whose spans learn from its backlog which trace a culprit was serving.
func newSource(from timeline.Source, receiver hub.Receiver, long time.Duration) *source {
	s := &source{Timeline: timeline.New(from, timeline.Limits{}), receiver: receiver}
	s.spans.Recall = func(actor lane.Actor, during timeline.Interval) {
		s.backlog.Recall(actor, during, func(span *join.Span, m *join.Match) {
			if span.Duration() >= long && m.Method > join.ByProcess && !m.Alike {
				s.spans.NoteActor(follow.Span{Interval: m.Interval, Trace: span.Trace, Actor: m.Actor})
			}
		})
	}
	return s
}

// sources holds the timelines, the baselines and the budgets. The pipelines that name the same processor share it.
type sources struct {
	config    *Config
	hub       *hub.Hub
	users     int
	unlist    func()          // removes the sources from the hub
	baselines *baseline.Table // nil if they are off

	time   timeBudget
	sample sampleBudget
	added  *byteBudget // nil with explain_all

	mu       timelineLock
	memory   memoryBudget
	list     []*source     // newest first
	advanced chan struct{} // closed, and replaced, at each chunk
}

// sharedSources gives the processors that the Collector makes of one configuration, one for each
// pipeline, the same sources.
type sharedSources struct {
	sync.Mutex
	byConfig map[*Config]*sources
}

func (shared *sharedSources) acquire(config *Config, h *hub.Hub, logger *zap.Logger) *sources {
	shared.Lock()
	defer shared.Unlock()
	s := shared.byConfig[config]
	if s == nil {
		s = &sources{config: config, hub: h, time: timeBudget{share: float64(config.CPUBudget)}, mu: newTimelineLock(), advanced: make(chan struct{})}
		s.memory.config, s.memory.size = config, chooseMemory(config.Memory, logger)
		if !config.ExplainAll {
			s.added = new(byteBudget)
		}
		if config.Baseline.Enabled {
			s.baselines = baseline.New(config.Baseline.MaxOperations)
		}
		s.unlist = h.HistoryKeepers.Add("", s)
		shared.byConfig[config] = s
	}
	s.users++
	return s
}

func (shared *sharedSources) release(s *sources) {
	shared.Lock()
	defer shared.Unlock()
	s.users--
	if s.users == 0 {
		delete(shared.byConfig, s.config)
		s.unlist()
		s.memory.close()
	}
}

// add takes a chunk, and returns the memory that all timelines then hold.
func (s *sources) add(c timeline.Chunk, receiver hub.Receiver) (bytes int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.list = slices.DeleteFunc(s.list, func(old *source) bool {
		return old.Source.ID != c.Source.ID && now.Sub(old.lastChunk) > s.config.Timeline.MaxAge
	})
	i := slices.IndexFunc(s.list, func(old *source) bool { return old.Source.ID == c.Source.ID })
	if i < 0 {
		if len(s.list) == maxSources {
			stalest := slices.MinFunc(s.list, func(a, b *source) int { return a.lastChunk.Compare(b.lastChunk) })
			s.list = slices.DeleteFunc(s.list, func(old *source) bool { return old == stalest })
		}
		i, s.list = 0, slices.Insert(s.list, 0, newSource(c.Source, receiver, s.config.ExplainAbove))
		if receiver != nil && (s.config.ExplainAll || s.config.ExplainAbove < shortSpan) {
			receiver.WantShortSpans()
		}
	}
	from := s.list[i]
	from.lastChunk = now
	s.share(s.memory.timelineBytes(s.bytes(), now), now)
	if err = from.Add(c); errors.Is(err, timeline.ErrRepeated) {
		err = nil // the chunk came by another pipeline too, or was sent again
	} else if err == nil {
		s.hub.Evidence.Survey(from.Timeline, c)
	}
	close(s.advanced)
	s.advanced = make(chan struct{})
	return s.bytes(), err
}

func (s *sources) bytes() (sum int) {
	for _, each := range s.list {
		sum += each.Bytes()
	}
	return sum
}

// candidates lists the sources that may have seen a sender. The caller holds mu.
func (s *sources) candidates(sender *join.Sender) []*source {
	if len(s.list) < 2 {
		return s.list
	}
	for _, suits := range []func(*source) bool{
		func(c *source) bool { return sender.IsOn(c.Source.Host) },
		func(c *source) bool { return c.receiver != nil },
	} {
		if slices.ContainsFunc(s.list, suits) {
			return slices.DeleteFunc(slices.Clone(s.list), func(c *source) bool { return !suits(c) })
		}
	}
	// Among several hosts, a pid alone could be anybody's.
	if slices.ContainsFunc(s.list, func(c *source) bool { return c.Source.Host != s.list[0].Source.Host }) {
		return nil
	}
	return s.list
}

// knows reports whether a local timeline has lately seen a target send from a sender's address. If
// so it asks the receiver for a chunk, so that the sender's next request need not wait for one, unless
// the timeline has yet to reach newest: await asks for that chunk, and to ask twice would drain twice.
func (s *sources) knows(ctx context.Context, deadline time.Time, sender *join.Sender, newest int64) bool {
	if !s.mu.rLockBefore(ctx, deadline) {
		return false
	}
	defer s.mu.RUnlock()
	for _, c := range s.list {
		if c.receiver != nil && c.SentSince(sender.Address, c.Covered().To.Add(-time.Second)) {
			if c.Reaches(newest) {
				c.receiver.Flush()
			}
			return true
		}
	}
	return false
}

// await returns when a sender's candidate sources reach a moment of Unix time, which is local for this collector's
// own sources and remote for the others, or at a deadline. Waiting here keeps the client waiting too, so that nothing is
// acknowledged that could still be lost.
func (s *sources) await(ctx context.Context, deadline time.Time, sender *join.Sender, remote, local int64) {
	for s.mu.rLockBefore(ctx, deadline) {
		behind, advanced := false, s.advanced
		for _, c := range s.candidates(sender) {
			switch {
			case c.Ended():
			case c.receiver != nil && !c.Reaches(local):
				behind = true
				c.receiver.Flush()
			case c.receiver == nil && !c.Reaches(remote) && time.Since(c.lastChunk) < maxSilence:
				behind = true
			}
		}
		s.mu.RUnlock()
		if !behind || !time.Now().Before(deadline) {
			return
		}
		select {
		case <-advanced:
		case <-time.After(time.Until(deadline)):
			return
		case <-ctx.Done():
			return
		}
	}
}
