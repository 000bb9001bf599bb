package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/wire"
)

// Selection chooses among the requests of a window. Its zero value takes every request that had
// ended when the window was saved.
type Selection struct {
	TraceIDs []string
	// From and To bound when a request came, where they are set.
	From, To time.Time
}

func (s Selection) isSet() bool { return len(s.TraceIDs) > 0 || !s.From.IsZero() || !s.To.IsZero() }

// servedRequest is the events of one request to the service, up to the next request.
type servedRequest []*recording.Event

func hasData(op recording.Op) func(*recording.Event) bool {
	return func(e *recording.Event) bool { return e.Op == op && len(e.Data) > 0 }
}

// end returns when the request was answered or given up on.
func (r servedRequest) end() (at time.Duration, ended bool) {
	for _, e := range r {
		if hasData(recording.Sent)(e) || !ended && len(e.Data) == 0 {
			at, ended = e.Time, true
		}
	}
	return at, ended
}

// head joins the first reads: a server may take a request's first byte alone, as Go's does.
func (r servedRequest) head() (data []byte) {
	for _, e := range r {
		if !hasData(recording.Received)(e) || len(data) >= wire.HeadBytes {
			break
		}
		data = append(data, e.Data...)
	}
	return data
}

// requestsOf cuts a client's conversation into requests. What lies before its first whole request
// is left out.
func requestsOf(c *recording.Conversation) (requests []servedRequest) {
	var starts, httpStarts []int
	for i, e := range c.Events {
		if brings := hasData(recording.Received); brings(e) && (i == 0 || !brings(c.Events[i-1])) {
			starts = append(starts, i)
			if wire.IsHTTP(servedRequest(c.Events[i:]).head()) {
				httpStarts = append(httpStarts, i)
			}
		}
	}
	if httpStarts != nil {
		starts = httpStarts
	}
	for n, from := range starts {
		to := len(c.Events)
		if n+1 < len(starts) {
			to = starts[n+1]
		}
		requests = append(requests, c.Events[from:to])
	}
	return requests
}

// traceOf returns which of some trace ids a request belongs to, or "". A trace that began in the
// service is in no header, so the request is then matched by the times of the trace's span.
func traceOf(r *recording.Recording, request servedRequest, ids []string) string {
	const slack = 2 * time.Millisecond // some SDKs round a span's start
	if id := wire.TraceID(request.head()); id != "" {
		if slices.Contains(ids, id) {
			return id
		}
		return ""
	}
	end, ended := request.end()
	for _, m := range r.Marks {
		if slices.Contains(ids, m.TraceID) && request[0].Time <= m.From+slack && (!ended || end >= m.To-slack && end > m.From) {
			return m.TraceID
		}
	}
	return ""
}

// cut removes from a window the requests that were not chosen. Each run of consecutive chosen
// requests gets a connection of its own.
func (s Selection) cut(r *recording.Recording) error {
	if !r.Window && s.isSet() {
		return errors.New("--trace, --from and --to choose among the requests of a flight recorder's window, and this is a whole run")
	} else if !r.Window {
		return nil
	}
	start := time.Unix(0, r.Clocks[unix.CLOCK_REALTIME])
	var kept []*recording.Conversation
	found, all, chosen := map[string]bool{}, 0, 0
	for _, c := range r.Conversations {
		if c.Role != recording.Accepted {
			if c.Midway {
				first := slices.IndexFunc(c.Events, hasData(recording.Sent))
				c.Events = c.Events[max(0, first):] // drop the reply to a request from before the window
			}
			kept = append(kept, c)
			continue
		}
		var run *recording.Conversation
		for _, request := range requestsOf(c) {
			_, wanted := request.end()
			all++
			if len(s.TraceIDs) > 0 {
				id := traceOf(r, request, s.TraceIDs)
				found[id], wanted = true, id != ""
			}
			if at := start.Add(request[0].Time); !wanted || at.Before(s.From) || !s.To.IsZero() && at.After(s.To) {
				run = nil
				continue
			}
			chosen++
			if run == nil {
				run = &recording.Conversation{Stream: new(*c.Stream)}
				run.Time, kept = request[0].Time, append(kept, run)
			}
			run.Events = append(run.Events, request...)
		}
	}
	for _, id := range s.TraceIDs {
		if !found[id] {
			return fmt.Errorf("none of the window's %d requests is of trace %s", all, id)
		}
	}
	if chosen == 0 && (s.isSet() || all > 0) {
		return fmt.Errorf("none of the window's %d requests was chosen: it runs from %s for %v", all, start.Format(time.RFC3339Nano), r.End.Time.Round(time.Millisecond))
	}
	r.Conversations = kept
	return nil
}
