package engine

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/replay/recording"
)

// Request is a request that the program served or made, with its reply in the recording and in the
// replay.
type Request struct {
	Served bool
	Peer   string
	// Line is the request's first line, and time is when it was recorded.
	Line          string
	Before, After Reply
	time          time.Duration
}

// Reply is how a request ended. The Latency of a request that got no reply is negative.
type Reply struct {
	Latency time.Duration
	Line    string
}

const maxRows = 200

func firstLine(data []byte) []byte {
	line, _, _ := bytes.Cut(data[:min(len(data), 40)], []byte("\r\n"))
	return line
}

// head joins the first bytes of some events, enough for a label.
func head(events []*recording.Event) (data []byte) {
	for ; len(events) > 0 && len(data) < 40; events = events[1:] {
		data = append(data, events[0].Data[:min(len(events[0].Data), 40)]...)
	}
	return data
}

func label(data []byte) string {
	line := firstLine(data)
	if bytes.HasPrefix(data, []byte("*")) { // Redis has a line for each word
		line = data[:min(len(data), 40)]
	}
	quoted := strconv.Quote(string(line))
	return quoted[1:min(len(quoted)-1, 49)] // escapes make binary data four times as wide
}

func (e *engine) requests() (all []Request) {
	for _, conv := range e.conversations {
		for t := conv.opening; t != nil; t = t.next {
			if t.used && t.frozen > 0 && len(e.listeners) > 0 {
				e.note("--timeout stops the program's clock, so the latency of a request that it served leaves those waits out")
			}
			var got []*recording.Event
			for _, event := range t.replies {
				if len(event.Data) > 0 {
					got = append(got, event)
				}
			}
			r := Request{Served: conv.Role == recording.Accepted, Peer: conv.Name, time: t.time, Before: Reply{Latency: -1}, After: Reply{Latency: -1}}
			if r.Served && len(got) > 0 {
				response := t.next
				arrived := got[len(got)-1].Time
				r.Line, r.time = label(head(got)), arrived
				if response != nil && len(response.sent) > 0 {
					r.Before = Reply{response.time - arrived, label(response.sent)}
					if response.used && t.replied >= 0 {
						r.After = Reply{max(0, response.finished-t.replied), label(response.actual)}
					}
				}
			} else if !r.Served && len(t.sent) > 0 && conv.Name != "netlink" && (e.window == nil || t.used && t.time >= 0) {
				r.Line = label(t.sent)
				if len(got) > 0 && !got[0].Unread {
					r.Before = Reply{got[len(got)-1].Time - t.time, label(head(got))}
				}
				if t.used && t.replied >= 0 && len(got) > 0 {
					r.After = Reply{t.replied - t.finished + t.frozen, label(head(got))}
				}
			} else {
				continue
			}
			all = append(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b Request) int { return cmp.Compare(a.time, b.time) })
	return all
}

// volatileID matches trace ids, span ids and UUIDs.
var volatileID = regexp.MustCompile(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?:[0-9a-f]{16}){1,2}\b`)

func lines(output []byte) []string {
	return slices.Collect(strings.Lines(volatileID.ReplaceAllStringFunc(string(output[:min(len(output), maxOutput)]), func(id string) string {
		if strings.Trim(id, "0123456789") == "" { // more likely a number
			return id
		}
		return "<id>"
	})))
}

// Difference describes the first line at which two outputs differ, ids aside. It returns "" if no
// line does.
func Difference(before, after []byte) string {
	if bytes.Equal(before, after) {
		return ""
	}
	was, now := append(lines(before), ""), append(lines(after), "")
	for i := range min(len(was), len(now)) {
		if was[i] != now[i] {
			at := 0
			for at < min(len(was[i]), len(now[i])) && was[i][at] == now[i][at] {
				at++
			}
			return fmt.Sprintf("line %d is %s; expected %s", i+1, excerpt([]byte(now[i]), at), excerpt([]byte(was[i]), at))
		}
	}
	return ""
}

// checkOutcome ends an unchanged replay with a divergence if its output or status is not the
// recorded one.
func (e *engine) checkOutcome(before, after Outcome) {
	for i, pair := range [][2][]byte{{before.Stdout, after.Stdout}, {before.Stderr, after.Stderr}} {
		name, difference := recording.StandardNames[1+i], Difference(pair[0], pair[1])
		switch {
		case difference == "":
		case e.Redacted && bytes.IndexByte(pair[0], recording.Filler) >= 0:
		case slices.Equal(slices.Sorted(slices.Values(lines(pair[0]))), slices.Sorted(slices.Values(lines(pair[1])))):
			e.note("%s has the recorded lines, in another order", name)
		default:
			e.fail("write(%s): %s", name, difference)
		}
	}
	if before.Status != after.Status {
		e.fail("exit_group: the status is %d; expected %d", after.Status, before.Status)
	}
}

// Compare prints the recording and the replay side by side.
func (r *Result) Compare(out io.Writer) {
	status := strconv.Itoa(r.After.Status)
	if r.Divergence != "" {
		status = "diverged"
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\tbefore\tafter\n")
	if !r.Window {
		fmt.Fprintf(table, "exit status\t%d\t%s\n", r.Before.Status, status)
		fmt.Fprintf(table, "duration\t%s\t%s\n", milliseconds(r.Before.Duration), milliseconds(r.After.Duration))
	}
	for _, request := range r.Requests[:min(len(r.Requests), maxRows)] {
		verb := "sent to"
		if request.Served {
			verb = "served on"
		}
		fmt.Fprintf(table, "%s, %s %s\t%v\t%v\n", request.Line, verb, request.Peer, request.Before, request.After)
	}
	table.Flush()
	if more := len(r.Requests) - maxRows; more > 0 {
		fmt.Fprintf(out, "and %d more requests\n", more)
	}
	if r.Window {
		return
	}
	compareOutput(out, "stdout", r.Before.Stdout, r.After.Stdout)
	compareOutput(out, "stderr", r.Before.Stderr, r.After.Stderr)
}

func (r Reply) String() string {
	if r.Latency < 0 {
		return "no reply"
	}
	return milliseconds(r.Latency) + "  " + r.Line
}

func milliseconds(d time.Duration) string { return units.FixedMs(units.Milliseconds(d)) }

func compareOutput(out io.Writer, name string, before, after []byte) {
	if bytes.Equal(before, after) {
		fmt.Fprintf(out, "%s: the same\n", name)
		return
	}
	was, now := slices.Collect(strings.Lines(string(before))), slices.Collect(strings.Lines(string(after)))
	same := 0
	for len(was) > 0 && len(now) > 0 && was[0] == now[0] {
		was, now, same = was[1:], now[1:], same+1
	}
	for len(was) > 0 && len(now) > 0 && was[len(was)-1] == now[len(now)-1] {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	fmt.Fprintf(out, "%s: differs from line %d\n", name, same+1)
	for i, side := range [][]string{was, now} {
		for _, line := range side[:min(len(side), 20)] {
			fmt.Fprintf(out, "  %s %.200s\n", []string{"before:", "after: "}[i], strings.TrimSuffix(line, "\n"))
		}
		if len(side) > 20 {
			fmt.Fprintf(out, "          and %d more lines\n", len(side)-20)
		}
	}
}
