package ebpfreceiver

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/control"
	"github.com/underspan/underspan/internal/live"
)

// startLive attaches the configured live probes as their processes appear, and lets the API add others.
func (r *ebpfReceiver) startLive() (stop func()) {
	roster := live.NewRoster(r.mayProbe, r.logLive)
	unlist, quit := func() {}, make(chan struct{})
	if r.config.Control.Enabled {
		unlist = live.Enlist(r.id, roster)
	}
	var seeking sync.WaitGroup
	if len(r.config.LiveProbes) > 0 {
		s := &seeker{wanted: r.config.LiveProbes, roster: roster, allow: r.mayProbe, logger: r.logger, seldom: r.seldom}
		seeking.Go(func() { s.run(quit) })
	}
	return func() {
		unlist()
		close(quit)
		roster.Close()
		seeking.Wait()
	}
}

func (r *ebpfReceiver) mayProbe(pid int) error {
	if settingsOf(r.id)[control.All] == control.Off {
		return errors.New("the kill switch is thrown")
	} else if !r.probes.Watches(pid) {
		return fmt.Errorf("process %d is not among the receiver's targets", pid)
	}
	return nil
}

// reviewLive lets the kill switch reach the live probes.
func reviewLive(id string) {
	if roster := live.Rosters()[id]; roster != nil {
		roster.Review()
	}
}

// logLive leaves the arguments out: a log has more readers than the API.
func (r *ebpfReceiver) logLive(id string, result live.Result) {
	log := r.logger.Info
	if result.Ended == live.OverBudget || result.Ended == live.Failed {
		log = r.logger.Warn
	}
	log("A live probe was detached", zap.String("id", id), zap.String("probe", result.Attached), zap.Int("pid", result.PID), zap.String("why", result.Why),
		zap.Uint64("count", result.Count), zap.Duration("p50", time.Duration(result.P50)), zap.Duration("p99", time.Duration(result.P99)),
		zap.Duration("p9999", time.Duration(result.P9999)), zap.Duration("max", time.Duration(result.Max)),
		zap.Uint64("not_timed", result.Unmatched+result.Unfinished+result.Lost))
}
