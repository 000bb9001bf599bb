package shop

import (
	"context"
	"net/url"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// A collector marks a list one link at a time, so more cores do not shorten a collection.
const ballastLinks = 8_000_000

type link struct{ next *link }

var ballast atomic.Pointer[link]

func compute(_ context.Context, query url.Values, timing Timing) error {
	return work(query, timing, func(length time.Duration) {
		for began := time.Now(); time.Since(began) < length; {
			continue
		}
	})
}

func pause(_ context.Context, query url.Values, timing Timing) error {
	return work(query, timing, time.Sleep)
}

func collect(_ context.Context, query url.Values, timing Timing) error {
	return work(query, timing, func(time.Duration) { runtime.GC() })
}

func work(query url.Values, timing Timing, spend func(time.Duration)) error {
	length, err := milliseconds(query, "ms")
	if err != nil {
		return err
	}
	return timing.Measure("work", func() error {
		spend(length)
		return nil
	})
}

func setBallast(_ context.Context, query url.Values, _ Timing) error {
	on, err := number(query, "on")
	if err != nil {
		return err
	}
	if on == 0 {
		ballast.Store(nil)
		debug.FreeOSMemory()
		return nil
	}
	var head *link
	for range ballastLinks {
		head = &link{head}
	}
	ballast.Store(head)
	return nil
}
