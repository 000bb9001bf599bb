package main

import (
	"context"
	"errors"
	"log"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// A burst has more short runs than a thread of an untraced process may record. The probes then withhold its last run
// until the wait after it has ended, by when every other pair has had a burst.
const roundTripsInBurst, waitAfterBurst = 50, 3 * time.Second

// startSwitching starts the threads that the flags ask for.
func startSwitching(ctx context.Context) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	if *switches > 0 {
		go pingPong(cpus[0], func(roundTrip func()) { pace(ctx, *switches/2, func(int) { roundTrip() }) })
	}
	if *flatOut {
		// With a processor for each thread, Go's scheduler has no part in a switch.
		runtime.GOMAXPROCS(3 * len(cpus))
		for _, cpu := range cpus {
			go pingPong(cpu, func(roundTrip func()) {
				for {
					roundTrip()
				}
			})
		}
	}
	for i := range *bursts {
		go pingPong(cpus[0], func(roundTrip func()) {
			for time.Sleep(waitAfterBurst * time.Duration(i) / time.Duration(*bursts)); ; time.Sleep(waitAfterBurst) {
				for range roundTripsInBurst {
					roundTrip()
				}
			}
		})
	}
	return nil
}

// pingPong gives drive a function that passes a byte to another thread on the same CPU and back, which is two switches.
func pingPong(cpu int, drive func(roundTrip func())) {
	var there, back [2]int
	if err := errors.Join(unix.Pipe(there[:]), unix.Pipe(back[:])); err != nil {
		log.Fatal(err)
	}
	pin := func() []byte {
		runtime.LockOSThread()
		var one unix.CPUSet
		one.Set(cpu)
		_ = unix.SchedSetaffinity(0, &one) // the CPU is allowed
		return []byte{0}
	}
	go func() {
		for b := pin(); ; {
			_, _ = unix.Read(there[0], b)
			_, _ = unix.Write(back[1], b)
		}
	}()
	b := pin()
	drive(func() {
		_, _ = unix.Write(there[1], b)
		_, _ = unix.Read(back[0], b)
	})
}
