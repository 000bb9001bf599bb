package storm

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/underspan/underspan/testbed/internal/keepalive"
)

// Load is a fixed number of requests, spread evenly in time.
type Load struct {
	// Rate is in requests a second, and For is how long they are sent.
	Rate int
	For  time.Duration
	// Burst is how many are sent at the same moment. Zero means one.
	Burst int
	// UserAgent ends up in each server span.
	UserAgent string
}

// Requests returns the number of requests in the load.
func (l Load) Requests() int { return int(float64(l.Rate) * l.For.Seconds()) }

// send returns when each request has been answered. A service that falls behind gets at most
// maxOpen at a time, and the rest later.
func (l Load) send(address, path string, maxOpen int) error {
	client := &keepalive.Client{Address: address, UserAgent: cmp.Or(l.UserAgent, "storm/1.0")}
	defer client.Close()
	var wg sync.WaitGroup
	open, failures := make(chan struct{}, maxOpen), make(chan error, l.Requests())
	began := time.Now()
	for i := 0; i < l.Requests() && len(failures) == 0; i++ {
		due := time.Duration(i-i%max(1, l.Burst)) * time.Second / time.Duration(l.Rate)
		time.Sleep(due - time.Since(began))
		open <- struct{}{}
		wg.Go(func() {
			if err := client.Get(path); err != nil {
				failures <- err
			}
			<-open
		})
	}
	wg.Wait()
	if failed := len(failures); failed > 0 {
		return fmt.Errorf("%d requests failed, the first with: %w", failed, <-failures)
	}
	return nil
}
