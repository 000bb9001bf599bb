package ebpfreceiver

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/internal/model/timeline"
)

// liveProbes is the feature that runs the configured live probes, and those that the API's clients start.
type liveProbes struct {
	*ebpfReceiver
	manager    *liveprobe.Manager
	shed       atomic.Bool
	unregister func()
	quit       chan struct{}
	scanning   sync.WaitGroup
}

// startLive attaches the configured live probes as their processes appear, and lets the API add others.
func (r *ebpfReceiver) startLive() feature {
	l := &liveProbes{ebpfReceiver: r, unregister: func() {}, quit: make(chan struct{})}
	l.manager = liveprobe.NewManager(&r.hub.ProbedCalls, l.mayProbe, r.logLive)
	if r.config.Control.Enabled {
		l.unregister = r.hub.LiveProbes.Add(r.id, l.manager)
	}
	if len(r.config.LiveProbes) > 0 {
		s := &processScanner{wanted: r.config.LiveProbes, manager: l.manager, allow: l.mayProbe, logger: r.logger, rateLimited: r.rateLimited}
		l.scanning.Go(func() { s.run(l.quit) })
	}
	return l
}

func (l *liveProbes) Detail() timeline.Detail { return timeline.LiveProbes }

func (l *liveProbes) Spent() time.Duration { return l.manager.Spent() }

func (l *liveProbes) Adjust(_, shed timeline.Detail) error {
	l.shed.Store(shed&timeline.LiveProbes != 0)
	if why := l.whyNone(); why != nil {
		l.manager.StopAll(why)
	} else if l.targetsShrank.Swap(false) {
		l.manager.StopForbidden()
	}
	return nil
}

func (l *liveProbes) Close() error {
	l.unregister()
	close(l.quit)
	l.manager.Close()
	l.scanning.Wait()
	return nil
}

// whyNone says why no live probe may run now, or returns nil.
func (l *liveProbes) whyNone() error {
	if l.hub.Switches.Of(l.id)[control.All] == control.Off {
		return errors.New("the kill switch is thrown")
	} else if l.shed.Load() {
		return errors.New("live probes are shed to keep within 'overhead_budget'")
	}
	return nil
}

func (l *liveProbes) mayProbe(pid int) error {
	if why := l.whyNone(); why != nil {
		return why
	} else if !l.probes.Watches(pid) {
		return fmt.Errorf("process %d is not among the receiver's targets", pid)
	}
	return nil
}

// logLive logs the result of a live probe that has ended. It leaves the captured arguments out:
// a log has more readers than the API.
func (r *ebpfReceiver) logLive(id string, result liveprobe.Result) {
	log := r.logger.Info
	if result.Ended == liveprobe.OverBudget || result.Ended == liveprobe.Failed {
		log = r.logger.Warn
	}
	log("A live probe was detached", zap.String("id", id), zap.String("probe", result.Attached), zap.Int("pid", result.PID), zap.String("why", result.Why),
		zap.Uint64("count", result.Count), zap.Duration("p50", time.Duration(result.P50)), zap.Duration("p99", time.Duration(result.P99)),
		zap.Duration("p9999", time.Duration(result.P9999)), zap.Duration("max", time.Duration(result.Max)),
		zap.Uint64("not_timed", result.Unmatched+result.Unfinished+result.Lost))
}
