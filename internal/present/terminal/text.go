// Package terminal shows explained spans to a person, as text.
package terminal

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"golang.org/x/term"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/storage/rows"
)

const (
	barWidth  = 36
	maxIndent = 8
)

// BriefMeaning explains causal.brief to a reader.
const BriefMeaning = "its waits, events and stacks were left out, since a span below it has them or to bound their cost"

// Text writes for a terminal. Colour only adds emphasis: nothing depends on it.
type Text struct {
	w               io.Writer
	colour, unicode bool
	err             error
}

// NewText suits its output to w and to the environment (NO_COLOR, TERM, the locale).
func NewText(w io.Writer) *Text {
	t := &Text{w: w}
	if file, ok := w.(*os.File); ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		t.colour = term.IsTerminal(int(file.Fd()))
	}
	for _, name := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		if locale := strings.ToLower(os.Getenv(name)); locale != "" {
			t.unicode = strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
			break
		}
	}
	return t
}

// Err is the first error in writing.
func (t *Text) Err() error { return t.err }

// Line writes one line.
func (t *Text) Line(format string, args ...any) {
	if t.err == nil {
		_, t.err = fmt.Fprintln(t.w, strings.TrimRight(fmt.Sprintf(format, args...), " "))
	}
}

// Plain escapes what a terminal would obey, in text that came from a span.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func (t *Text) style(code, text string) string {
	if !t.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Trace writes a whole trace.
func (t *Text) Trace(id pcommon.TraceID, spans []explained.Span) {
	t.Line("trace %s", id)
	if x := across(spans); x != nil {
		t.across(x)
	}
	for _, n := range arrange(spans) {
		indent := strings.Repeat("  ", min(n.depth, maxIndent))
		t.Line("")
		t.Span(indent, n.Span, "")
		t.graph(indent, n)
	}
}

// graph writes a span's kernel spans as a tree.
func (t *Text) graph(indent string, n node) {
	branch, label := "`- ", "waits"
	if t.unicode {
		branch = "└─ "
	}
	for _, k := range n.kernel {
		name := Plain(k.Name())
		if k.Text(attr.EdgeCritical) == "true" {
			name = t.style("1;33", name)
		}
		if k.depth > 0 {
			name = strings.Repeat("   ", min(k.depth, maxIndent)-1) + branch + Plain(task(k.Text(attr.ThreadName), k.Text(attr.PID))) + ": " + name
		}
		about := k.Text(attr.Resource)
		if other := culprit(k.Span); other != "" {
			about += " <- " + other
		}
		offset := units.Milliseconds(k.StartTimestamp().AsTime().Sub(n.StartTimestamp().AsTime()))
		t.Line("%s  %-12s %7.1f ms at %-+8.1f %s  %s", indent, label, k.Number(attr.EdgeWeight), offset, name, Plain(strings.TrimSpace(about)))
		label = ""
	}
}

// Span writes one span: its verdict, its breakdown and its evidence.
func (t *Text) Span(indent string, s explained.Span, note string) {
	field := func(label, value string) {
		if value != "" {
			t.Line("%s  %-12s %s", indent, label, value)
		}
	}
	total := units.Milliseconds(s.Duration())
	title := t.style("1", Plain(s.Name())) + "  " + units.FixedMs(total)
	queued := units.Milliseconds(s.Queued())
	if queued > 0 {
		title += ", after " + units.FixedMs(queued) + " in a queue"
	}
	if s.Service != "" {
		title += "  [" + Plain(s.Service) + "]"
	}
	t.Line("%s%s  %s", indent, title, note)
	if s.HasVerdict() {
		field("root cause", fmt.Sprintf("%s (confidence %.2f)", t.style("1;33", Plain(s.Text(attr.RootCause))), s.Number(attr.Confidence)))
		field("summary", Plain(rows.Summary(s.Span)))
		if s.Text(attr.Baseline) != "" {
			usual := s.Number(attr.Baseline)
			text := "usually " + units.FixedMs(usual) + ", and this is " + units.FixedMs(max(0, total-usual)) + " more"
			if queued > 0 {
				text += ", not counting the queue"
			}
			field("baseline", text)
		}
		if chain := s.List(attr.Chain); len(chain) > 1 {
			field("chain", Plain(strings.Join(chain, " -> ")))
		}
		if s.Text(attr.TimedOut) == "true" {
			field("timed out", "a wait on the chain was ended by its own timeout")
		}
		if s.Number(attr.Calls) > 1 {
			field("calls", Plain(s.Text(attr.Calls))+" round trips")
		}
		field("culprit", Plain(culprit(s)))
		field("resource", Plain(s.Text(attr.Resource)))
		if missing := s.Text(attr.Missing); missing != "" {
			field("missing", Plain(missing)+": the verdict was made without this detail")
		}
		if s.Text(attr.Brief) == "true" {
			field("brief", BriefMeaning)
		}
		if frames := Innermost(s.List(attr.Stack)); len(frames) > 0 {
			field("stack", units.FixedMs(s.Number(attr.StackTime))+" in "+Plain(strings.Join(frames[:min(len(frames), 4)], " <- ")))
		}
	}
	field("business", Plain(cmp.Or(s.Text(domain.AttrSummary), s.Text(domain.AttrDescription))))
	if s.Text(attr.AcceptQueue) != "" {
		field("before it", "its connection lay "+units.FixedMs(s.Number(attr.AcceptQueue))+" in the accept queue")
	}
	if s.Text(attr.Join) == "" {
		field("no verdict", "it was healthy, or did not pass through the causal processor")
	} else if reason := s.Text(attr.Unexplained); reason != "" {
		field("unexplained", unexplained(cause.Reason(reason)))
	} else if s.Text(attr.Sample) != "" && !s.HasVerdict() {
		field("no verdict", "it was healthy, and has states because its trace is in the sample")
	}
	for state, key := range attr.Time {
		if ms := s.Number(key); ms >= 0.05 || ms > total/100 {
			share := ms / max(total, ms)
			field(cause.State(state).String(), fmt.Sprintf("%s %8.1f ms %3.0f%%", t.bar(share), ms, 100*share))
		}
	}
	if s.HasVerdict() {
		if top := s.List(attr.SyscallTop); top != nil {
			field("syscalls", Plain(s.Text(attr.SyscallCount)+": "+strings.Join(top, ", ")))
		}
		field("joined by", Plain(joined(s)))
	}
}

func unexplained(reason cause.Reason) string {
	text := Plain(string(reason))
	if meaning := reason.Meaning(); meaning != "" {
		text += ": " + meaning
	}
	if reason == cause.NoProbes {
		text += "; see `underspan doctor`"
	}
	return text
}

func (t *Text) bar(share float64) string {
	if !(share >= 0 && share <= 1) { // NaN too
		share = 0
	}
	full, empty := "#", "."
	if t.unicode {
		full, empty = "█", "·"
	}
	n := int(math.Round(share * barWidth))
	return t.style("36", strings.Repeat(full, n)) + t.style("2", strings.Repeat(empty, barWidth-n))
}

// Innermost returns a stack with its innermost frame first. It leaves out the kernel's frames if there are others,
// as the kernel's are much the same for any wait.
func Innermost(stack []string) []string {
	own := slices.DeleteFunc(slices.Clone(stack), func(frame string) bool { return strings.HasSuffix(frame, profile.Kernel) })
	if len(own) == 0 {
		own = slices.Clone(stack)
	}
	slices.Reverse(own)
	return own
}

func task(name, pid string) string {
	if pid == "" {
		return name
	}
	return name + " (pid " + pid + ")"
}

func culprit(s explained.Span) string {
	text := task(s.Text(attr.CulpritName), s.Text(attr.CulpritPID))
	if pod := s.Text(attr.CulpritPod); pod != "" {
		text += " in pod " + s.Text(attr.CulpritNamespace) + "/" + pod
	} else if container := s.Text(attr.CulpritContainer); container != "" {
		text += fmt.Sprintf(" in container %.12s", container)
	}
	if trace := s.Text(attr.CulpritTraceID); trace != "" {
		text += " trace " + trace
	}
	return strings.TrimSpace(text)
}

func joined(s explained.Span) string {
	text := s.Text(attr.Join)
	for _, id := range [][2]string{{"pid", attr.PID}, {"tid", attr.TID}, {"goroutine", attr.Goroutine}} {
		if n := s.Text(id[1]); n != "" {
			text += ", " + id[0] + " " + n
		}
	}
	return text
}
