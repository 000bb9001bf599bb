package sampler

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxStacks bounds the profile that During returns.
const maxStacks = 1 << 18

// During samples a process and its descendants, with probes of its own, while work runs. program,
// if not "", is the path of a program that is about to be run.
func During(pid uint32, program string, options Options, work func()) (_ *profile.Profile, err error) {
	wanted := probe.Options{Targets: probe.Targets{PIDs: []uint32{pid}}, BufferBytes: 4 << 20, Warn: options.Warn}
	if options.wants(profile.OffCPU) {
		wanted.Groups = []probe.Group{probe.Syscalls} // the syscall probes see goroutines park
	}
	probes, err := probe.Open(wanted)
	if err != nil {
		return nil, fmt.Errorf("no kernel probes: %w", err)
	}
	defer func() { err = errors.Join(err, probes.Close()) }()
	probes.Prepare(program)

	whole := &profile.Profile{Period: options.period()}
	options.Interval, options.Report = time.Minute, func(part *profile.Profile) {
		whole.Lost, whole.Unsure = whole.Lost+part.Lost, whole.Unsure+part.Unsure
		for _, s := range part.Samples {
			whole.Add(s, maxStacks)
		}
	}
	s, err := Open(probes, options)
	if err != nil {
		return nil, err
	}
	if err := s.Attach(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	quit := make(chan struct{})
	var draining sync.WaitGroup
	draining.Go(func() {
		// The timeline is not needed, but is drained because its probes cost more at a full buffer.
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-quit:
				return
			case <-tick:
				_, _ = probes.Drain(func(timeline.Chunk) {})
				if err := s.Attach(); err != nil {
					options.Warn(err)
				}
			}
		}
	})
	whole.Start = time.Now()
	work()
	whole.Duration = time.Since(whole.Start)
	close(quit)
	draining.Wait()
	if err := s.Close(); err != nil {
		return nil, err
	}
	return whole, nil
}
