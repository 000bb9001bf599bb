package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/causal/openwait"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/present/terminal"
)

// How many entries of each list are shown, unless --all is given.
const (
	shownWaits, shownProcesses, shownThreads, shownRing = 20, 20, 8, 16

	shownStates = 3
	rowFormat   = "%7v %7v  %-16s %-38s %s"
)

// section is a part of a frame's text. Its first line is its title.
type section []string

// add escapes the line, in which any name may be a user's.
func (s *section) add(format string, args ...any) {
	*s = append(*s, strings.TrimRight(terminal.Plain(fmt.Sprintf(format, args...)), " "))
}

// Text is the frame for a file or a pipe. With all, nothing is folded.
func (f *Frame) Text(all bool) string {
	return strings.Join(join(f.sections(all)), "\n") + "\n"
}

func join(sections []section) (lines []string) {
	for i, s := range sections {
		if i > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, s...)
	}
	return lines
}

func (f *Frame) sections(all bool) []section {
	sections := []section{f.heading(), f.deadlocks(all), f.openWaits(all), f.times(all)}
	return slices.DeleteFunc(sections, func(s section) bool { return len(s) == 0 })
}

func (f *Frame) heading() (s section) {
	threads := 0
	for _, p := range f.Processes {
		threads += len(p.Threads)
	}
	s.add("%s  %s, %s, over %s", f.End.Format(time.TimeOnly), units.Plural(len(f.Processes), "process"), units.Plural(threads, "thread"), units.Compact(f.Interval))
	for _, p := range f.Problems {
		s.add("warning: %s", p.Cause)
		s.add("    fix: %s", p.Fix)
	}
	return s
}

func (f *Frame) deadlocks(all bool) (s section) {
	for i, ring := range f.Deadlocks {
		if i == shownWaits && !all {
			s.add("and %s", units.Plural(len(f.Deadlocks)-i, "more deadlock"))
			break
		}
		s.add("DEADLOCK: a ring of %s", units.Plural(len(ring), "thread"))
		for j, link := range ring {
			if j == shownRing && !all {
				s.add("%9sand %d more", "", len(ring)-j)
				break
			}
			s.link(link, j > 0, "")
		}
	}
	return s
}

func (f *Frame) openWaits(all bool) (s section) {
	s.add("OPEN WAITS")
	shown, folded := 0, 0
	for _, w := range f.Open {
		if w.Rank == openwait.Deadlocked {
			continue
		}
		if !all && (w.Folded || shown == shownWaits) {
			folded += len(w.TIDs)
			continue
		}
		shown++
		for i, link := range w.Chain {
			var others string
			if i == 0 && len(w.TIDs) > 1 {
				others = " and " + units.Plural(len(w.TIDs)-1, "more thread")
			}
			s.link(link, i > 0, others)
		}
		if w.Rank == openwait.BehindDeadlock {
			s.add("%12s(it is behind a deadlock)", "")
		}
	}
	if folded > 0 {
		s.add("%9s%d folded, being idle, brief or the least telling; --all shows them", "", folded)
	}
	if len(s) == 1 {
		return nil
	}
	return s
}

// link takes a second line for the holder, so that 80 columns do not cut it off.
func (s *section) link(l Link, follows bool, others string) {
	age, arrow := units.Compact(l.Time), ""
	what := l.Cause.String() + with(" in ", l.Syscall) + with(" on ", l.Resource)
	if l.AtLeast {
		age = ">" + age
	} else if !l.Open {
		age, what = "", what+", "+units.Compact(l.Time)+" of this interval"
	}
	if follows {
		arrow = "-> "
	}
	s.add("%7s  %s%s%s: %s", age, arrow, name(l.Who), others, what)
	if l.Role != "" {
		s.add("%12s%s %s%s", "", l.Role, name(l.Holder), with("; ", l.Note))
	} else if l.Note != "" {
		s.add("%12s%s", "", l.Note)
	}
}

func with(lead, subject string) string {
	if subject == "" {
		return ""
	}
	return lead + subject
}

func name(p record.Party) string {
	switch {
	case p.PID == 0:
		return p.Name()
	case p.TID == 0 || p.TID == record.TID(p.PID):
		return fmt.Sprintf("%s (pid %d)", p.Name(), p.PID)
	}
	return fmt.Sprintf("%s (pid %d, tid %d)", p.Name(), p.PID, p.TID)
}

func (f *Frame) times(all bool) (s section) {
	if len(f.Processes) == 0 {
		return nil
	}
	s.add(rowFormat, "PID", "TID", "NAME", "TIME BY STATE", "CHAIN OF WHAT FINISHED")
	for i, p := range f.Processes {
		if i == shownProcesses && !all {
			s.add("%17sand %s", "", units.Plural(len(f.Processes)-i, "more process"))
			break
		}
		if len(p.Threads) == 1 {
			t := p.Threads[0]
			s.add(rowFormat, p.PID, t.TID, p.Name, t.States.shares(), t.chain())
			continue
		}
		s.add(rowFormat, p.PID, "", p.Name, p.States.shares(), units.Plural(len(p.Threads), "thread"))
		var rest [2]struct {
			States
			threads int
		}
		for j, t := range p.Threads {
			into := &rest[0]
			if all || j < shownThreads && !t.Idle {
				s.add(rowFormat, "", t.TID, " "+t.Name, t.States.shares(), t.chain())
				continue
			} else if t.Idle {
				into = &rest[1]
			}
			into.add(&t.States)
			into.threads++
		}
		for j, kind := range []string{"more", "idle"} {
			if rest[j].threads > 0 {
				s.add(rowFormat, "", "", fmt.Sprintf(" (%d %s)", rest[j].threads, kind), rest[j].shares(), "")
			}
		}
	}
	return s
}

// shares names the largest states, each with its part of the whole.
func (s *States) shares() string {
	var whole time.Duration
	order := make([]cause.State, len(s))
	for state, d := range s {
		whole, order[state] = whole+d, cause.State(state)
	}
	slices.SortStableFunc(order, func(a, b cause.State) int { return cmp.Compare(s[b], s[a]) })
	var parts []string
	for _, state := range order[:shownStates] {
		if share := 100 * float64(s[state]) / float64(max(1, whole)); share > 0.5 {
			parts = append(parts, fmt.Sprintf("%s %.0f%%", state, share))
		}
	}
	return strings.Join(parts, ", ")
}

func (t *Thread) chain() string {
	if t.Verdict == nil {
		return ""
	}
	text := strings.Join(each(ran(t), func(l Link) string { return l.Cause.String() }), " -> ") + with(" on ", t.Verdict.Root().Resource)
	return text + with(", behind ", name(t.Verdict.Culprit().Party))
}
