package main

import (
	"context"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
)

// request runs work in the incident's span.
type request func(work func(context.Context) error)

// A scene's argument is a URL, or whether to have the fault.
var scenes = map[string]func(argument string, traced request){
	"get":      func(url string, traced request) { traced(func(ctx context.Context) error { return get(ctx, url) }) },
	"fan-out":  fanOut,
	"stream":   queueForStream,
	"allocate": switched(allocate),
	"crowd":    switched(crowd),
	"lock":     switched(lock),
	"borrow":   switched(borrow),
	"expire":   switched(expire),
	"give-up":  switched(giveUp),
}

func switched(scene func(faulty bool, traced func(work func()))) func(string, request) {
	return func(argument string, traced request) {
		scene(argument == "1", func(work func()) {
			traced(func(context.Context) error { work(); return nil })
		})
	}
}

const holdUp = 150 * time.Millisecond

var client = http.Client{Transport: otelhttp.NewTransport(&http.Transport{DisableKeepAlives: true})}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func fanOut(url string, traced request) {
	traced(func(ctx context.Context) (err error) {
		var children sync.WaitGroup
		children.Go(func() {
			_, span := tracer.Start(ctx, "look up")
			defer span.End()
			time.Sleep(time.Millisecond)
		})
		children.Go(func() {
			ctx, span := tracer.Start(ctx, "fetch")
			defer span.End()
			err = get(ctx, url)
		})
		children.Wait()
		return err
	})
}

type node struct{ next *node }

// A list can be marked by only one worker, so a goroutine in debt finds no work to
// pay with, and is parked.
var live *node

// garbage takes each allocation, so that the compiler cannot keep it on the stack.
var garbage atomic.Pointer[[32 << 10]byte]

func allocate(faulty bool, traced func(func())) {
	if live == nil {
		for range 6_000_000 {
			live = &node{live}
		}
	}
	runtime.GC()
	if faulty {
		defer debug.SetGCPercent(debug.SetGCPercent(1))
	}
	traced(func() {
		for range 64 {
			garbage.Store(new([32 << 10]byte))
		}
	})
}

func crowd(faulty bool, traced func(func())) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var done atomic.Bool
	var busy sync.WaitGroup
	for i := 0; faulty && i < 12; i++ {
		busy.Go(func() {
			for !done.Load() {
				continue
			}
		})
	}
	traced(func() { runtime.Gosched(); runtime.Gosched() })
	done.Store(true)
	busy.Wait()
}

// hold returns once another goroutine has taken something, which it sleeps on.
func hold(take, giveBack func()) {
	taken := make(chan struct{})
	go func() {
		take()
		close(taken)
		time.Sleep(holdUp)
		giveBack()
	}()
	<-taken
}

func lock(faulty bool, traced func(func())) {
	var mu sync.Mutex
	if faulty {
		hold(mu.Lock, mu.Unlock)
	}
	traced(mu.Lock)
}

func borrow(faulty bool, traced func(func())) {
	returned, idle := sync.NewCond(&sync.Mutex{}), 2
	change := func(by int) {
		returned.L.Lock()
		defer returned.L.Unlock()
		for idle+by < 0 {
			returned.Wait()
		}
		idle += by
		returned.Signal()
	}
	for i := 0; faulty && i < 2; i++ {
		change(-1)
		time.AfterFunc(holdUp, func() { change(1) })
	}
	traced(func() { change(-1) })
}
