package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

// A burst is a scene of many spans of one name. With its fault they overlap and only wait, so that nothing
// else shows their goroutines to the probes. Without it as many compute, one after another.
var bursts = map[string]func(ctx context.Context, name string, faulty bool) error{
	"poll":     poll,
	"throttle": throttle,
}

func computeInSpans(ctx context.Context, name string, spans int) error {
	for range spans {
		_, span := tracer.Start(ctx, name)
		compute(10 * time.Millisecond)
		span.End()
	}
	return nil
}

func poll(ctx context.Context, name string, faulty bool) error {
	const workers, steps = 4, 4
	if !faulty {
		return computeInSpans(ctx, name, workers*steps)
	}
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			for step := range steps {
				_, span := tracer.Start(ctx, name)
				time.Sleep(time.Duration(50+7*worker+3*step) * time.Millisecond)
				span.End()
			}
		})
	}
	all.Wait()
	return nil
}

func throttle(ctx context.Context, name string, faulty bool) error {
	const clients, requests = 16, 2
	if !faulty {
		return computeInSpans(ctx, name, clients*requests)
	}
	limiter := rate.NewLimiter(rate.Every(5*time.Millisecond), 1)
	for range clients { // so that the first requests wait as long as the rest
		limiter.Reserve()
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, span := tracer.Start(r.Context(), name)
		defer span.End()
		if limiter.Wait(ctx) != nil {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	var all errgroup.Group
	for range clients {
		all.Go(func() error {
			for range requests {
				request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
				if err != nil {
					return err
				}
				response, err := server.Client().Do(request)
				if err != nil {
					return err
				}
				if err := response.Body.Close(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return all.Wait()
}

func expire(faulty bool, traced func(func())) {
	traced(func() {
		parent, cancelParent := context.WithTimeout(context.Background(), holdUp)
		defer cancelParent()
		ctx, cancel := context.WithCancel(parent)
		defer cancel()
		if faulty {
			<-ctx.Done()
		}
	})
}

func giveUp(faulty bool, traced func(func())) {
	places := make(chan struct{}, 1)
	var holder sync.WaitGroup
	defer holder.Wait()
	if faulty {
		holder.Go(func() {
			places <- struct{}{}
			time.Sleep(2 * holdUp)
			<-places
		})
		time.Sleep(holdUp / 10)
	}
	traced(func() {
		ctx, cancel := context.WithTimeout(context.Background(), holdUp)
		defer cancel()
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
		}
	})
}
