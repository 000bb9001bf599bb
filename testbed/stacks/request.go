package stacks

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// phase is a part of a request's time.
type phase string

// A service measures these phases, and gives them in Server-Timing.
const inPool, inSQL, inCall, inQueue, inWork phase = "pool", "sql", "call", "queue", "work"

const (
	// outsideHandler is the time before the span, and the span's time that the service did not measure.
	outsideHandler phase = "outside"
	// inStall is the time during which another request held up the service.
	inStall phase = "stall"
)

// Request is what a client knows of a request that it sent.
type Request struct {
	// Trace is its trace id, in hexadecimal.
	Trace string
	// Incident and Role are empty during the warm-up.
	Incident, Role string `json:",omitempty"`
	Path           string
	// Asked is how long its fault was to last, or 0 if the request does not decide that.
	Asked      time.Duration `json:",omitempty"`
	Sent, Done time.Time
	// Status is 0 if no answer came, and Error then says why.
	Status int
	Error  string `json:",omitempty"`
	// Timing is the answer's Server-Timing.
	Timing map[phase]time.Duration `json:",omitempty"`
}

func (r *Request) timedOut() bool {
	return r.Status == http.StatusServiceUnavailable || r.Status == http.StatusGatewayTimeout
}

// parseServerTiming returns the durations in the values of Server-Timing headers.
func parseServerTiming(values []string) map[phase]time.Duration {
	timing := map[phase]time.Duration{}
	for metric := range strings.SplitSeq(strings.Join(values, ","), ",") {
		name, parameters, _ := strings.Cut(metric, ";")
		for parameter := range strings.SplitSeq(parameters, ";") {
			text, isDuration := strings.CutPrefix(strings.TrimSpace(parameter), "dur=")
			if n, err := strconv.ParseFloat(text, 64); isDuration && err == nil {
				timing[phase(strings.TrimSpace(name))] += milliseconds(n)
			}
		}
	}
	return timing
}

func milliseconds(n float64) time.Duration { return time.Duration(n * float64(ms)) }
