package ebpfreceiver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/kernel/liveprobe"
)

const (
	scanInterval = time.Second
	// A young process may not have loaded the library yet, so a probe that fails is tried
	// again at 2, 4, 8… rounds, up to round lastRetry.
	lastRetry = 32
)

// processScanner finds the processes for the configured live probes.
type processScanner struct {
	wanted              []LiveProbe
	manager             *liveprobe.Manager
	allow               func(pid int) error
	logger, rateLimited *zap.Logger
	// rounds counts how often each probeSite has been seen.
	rounds map[probeSite]int
}

// probeSite is one of the wanted probes in one program of one process.
type probeSite struct {
	probe, pid int
	executable string
}

func (s *processScanner) run(quit <-chan struct{}) {
	for {
		s.scan()
		select {
		case <-quit:
			return
		case <-time.After(scanInterval):
		}
	}
}

func (s *processScanner) scan() {
	before := s.rounds
	s.rounds = map[probeSite]int{}
	processes, _ := os.ReadDir("/proc") // what is missed is found in the next round
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if err != nil {
			continue
		}
		for i, p := range s.wanted {
			if p.PID != 0 && p.PID != pid {
				continue
			}
			path, err := proc.Executable(pid)
			key := probeSite{i, pid, path}
			if errors.Is(err, os.ErrNotExist) || s.allow(pid) != nil || p.Executable != "" && !hasExecutableName(key, p.Executable) {
				continue
			}
			s.rounds[key] = s.try(key, before[key]+1)
		}
	}
	for i, p := range s.wanted {
		if err := s.allow(p.PID); before == nil && p.PID != 0 && err != nil {
			s.logger.Warn("A live probe is not attached", zap.Int("entry", i), zap.String("probe", p.Probe), zap.Error(err))
		}
	}
}

// hasExecutableName matches as 'targets.executables' does: by the file's name, or by the name that the program was started with.
func hasExecutableName(key probeSite, name string) bool {
	comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", key.pid))
	return filepath.Base(key.executable) == name || string(comm) == name+"\n"
}

// try attaches a probe if this round is one for trying. It returns the round to remember, which is lastRetry
// once the probe has been attached, so that it is never tried again.
func (s *processScanner) try(key probeSite, round int) int {
	if round > lastRetry || round&(round-1) != 0 {
		return round
	}
	request, _ := s.wanted[key.probe].request()
	entry, err := s.manager.Start(key.pid, request)
	switch {
	case err == nil:
		s.logger.Info("A live probe is attached", zap.String("id", entry.ID), zap.String("probe", entry.Result().Attached), zap.Int("pid", key.pid))
		return lastRetry
	case errors.Is(err, liveprobe.ErrForbidden):
	case errors.Is(err, liveprobe.ErrFull):
		s.rateLimited.Warn("A live probe waits for its turn", zap.String("probe", request.Probe), zap.Error(err))
		return round - 1
	default:
		s.rateLimited.Warn("Live probe "+request.Probe+" could not be attached", zap.Int("pid", key.pid), zap.Error(err))
	}
	return round
}
