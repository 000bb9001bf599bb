package top

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/openwait"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

// minAge is the age under which an open wait is folded: any working program has younger waits open at any moment.
const minAge = 100 * time.Millisecond

// OpenWait stands for the threads of a process that wait alike.
type OpenWait struct {
	// Chain is the chain of the thread that has waited longest. It begins with that thread's own wait.
	Chain []Link
	TIDs  []record.TID
	Rank  openwait.Rank
	// Folded is set if the wait is idle, or too young to tell anything.
	Folded bool
}

// Link is what one party on a chain is doing.
type Link struct {
	Who               record.Party
	Cause             cause.Cause
	Syscall, Resource string
	// Open is set for a wait that has lasted Time, or with AtLeast, perhaps longer.
	// Otherwise Time is what the cause took of the interval.
	Open, AtLeast bool
	Time          time.Duration
	Holder        record.Party
	Role, Note    string
}

func isFolded(w *openwait.Wait) bool {
	return w.Rank == openwait.Idle || w.Age < minAge && w.Cycle == nil
}

func (f *framer) openWaits() (open []*OpenWait) {
	type likeness struct {
		pid            record.PID
		cause          cause.Cause
		rank           openwait.Rank
		folded         bool
		holder         record.Party
		resource, note string
	}
	alike := map[likeness]*OpenWait{}
	for _, w := range slices.SortedFunc(maps.Values(f.waits), func(a, b *openwait.Wait) int {
		return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(b.Age, a.Age), cmp.Compare(a.Thread.TID, b.Thread.TID))
	}) {
		key := likeness{w.Thread.PID, w.Cause, w.Rank, isFolded(w), w.Holder, w.Resource, w.Note}
		if alike[key] == nil {
			alike[key] = &OpenWait{Chain: f.chain(w), Rank: w.Rank, Folded: key.folded}
			open = append(open, alike[key])
		}
		alike[key].TIDs = append(alike[key].TIDs, w.Thread.TID)
	}
	return open
}

// weight orders waits by rank. Among the unsure waits, those with a known holder come first.
func weight(w *openwait.Wait) int {
	switch {
	case isFolded(w):
		return 2 * int(openwait.Idle)
	case w.Rank == openwait.Unsure && w.Role == "":
		return 2*int(w.Rank) + 1
	}
	return 2 * int(w.Rank)
}

func (f *framer) linkOf(w *openwait.Wait) Link {
	link := Link{
		Who: w.Thread.Party(), Cause: w.Cause, Resource: w.Resource, Open: true, Time: w.Age,
		AtLeast: w.Record.Is(record.Inherited) && w.Age == w.Record.Duration(), Holder: w.Holder, Role: w.Role, Note: w.Note,
	}
	if nr := w.Record.Syscall(); nr != record.NoSyscall && w.Cause != cause.CPUContention {
		link.Syscall = f.timeline.Syscalls.Name(nr)
	}
	return link
}

// chain goes from holder to holder while their waits are open, and ends with what
// the last holder did in the interval.
func (f *framer) chain(w *openwait.Wait) []Link {
	chain := []Link{f.linkOf(w)}
	for w.Next != nil {
		last := &chain[len(chain)-1]
		if slices.ContainsFunc(chain, func(l Link) bool { return l.Who.TID == w.Next.TID }) {
			if w.Cycle == nil {
				last.Note = "they wait for each other, but a timeout or a third party may end it"
			}
			break
		}
		if len(chain) == follow.MaxDepth {
			last.Note = "the chain goes on"
			break
		}
		next, holder := f.waits[w.Next.TID], f.threads[w.Next.TID]
		// A wait that has only just begun says less than the rest of the interval.
		if next == nil || next.Cycle == nil && next.Age < f.during.Duration()/2 {
			f.judge(holder)
			if holder.Verdict != nil {
				chain = append(chain, ran(holder)...)
				return chain[:min(len(chain), follow.MaxDepth)]
			}
		}
		if next == nil {
			last.Note = "it is running, with no one cause in this interval"
			break
		}
		w, chain = next, append(chain, f.linkOf(next))
	}
	return chain
}

func ran(t *Thread) (links []Link) {
	who := t.Party()
	for _, l := range t.Verdict.Chain {
		link := Link{Who: who, Cause: l.Cause, Syscall: l.Site.Syscall, Resource: l.Resource, Time: l.Time}
		if l.Culprit.Party != (record.Party{}) {
			link.Role, link.Holder, who = "behind", l.Culprit.Party, l.Culprit.Party
		}
		links = append(links, link)
	}
	return links
}
