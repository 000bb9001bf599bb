package kube

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

const (
	roundInterval = 500 * time.Millisecond
	// leastInterval spaces the rounds that changes to pods bring about.
	leastInterval = 50 * time.Millisecond
	// After so many rounds with pods that run and no process of theirs, it is no accident.
	blindRounds = 20
)

// Options say which node it is, and who hears of it. The functions are called from the Node's goroutines.
type Options struct {
	// Name is the node's, as the API server knows it.
	Name string
	// Kubeconfig is a file. Without one, the service account of the collector's pod is used.
	Kubeconfig string
	// Selectors choose the pods whose processes are targets.
	Selectors []Selector
	// Adopt gets the processes that have become targets, and Forsake those that have ceased to be.
	Adopt, Forsake func(pids []uint32) error
	// Down hears of each failure to reach the API server. Up hears that the pods are current, and
	// how many they are, at first and after a failure.
	Down func(error)
	Up   func(pods int)
	// Warn hears of any other fault.
	Warn func(error)
}

// Node follows the pods of one, and their processes. Its methods are safe for concurrent use.
type Node struct {
	options Options
	stop    context.CancelFunc
	running sync.WaitGroup
	changed chan struct{}
	current atomic.Bool
	spent   atomic.Int64
	blind   int

	// mu guards the roster, and the census against all but its one writer, which makes the rounds.
	mu     sync.RWMutex
	roster roster
	census *census
}

// Follow returns at once, and never gives up on the API server. While that is down, the pods are
// those last heard of, and their new processes are still found.
func Follow(options Options) *Node {
	n := newNode(options, "/proc")
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.running.Go(func() { n.watch(ctx) })
	n.running.Go(func() { n.patrol(ctx) })
	return n
}

func newNode(options Options, proc string) *Node {
	return &Node{
		options: options, changed: make(chan struct{}, 1), census: newCensus(proc),
		roster: roster{selectors: options.Selectors, entries: map[types.UID]*entry{}},
	}
}

// Close returns when no function of the Options runs any more.
func (n *Node) Close() {
	n.stop()
	n.running.Wait()
}

// IsCurrent reports whether the API server is being heard.
func (n *Node) IsCurrent() bool { return n.current.Load() }

// Spent returns the CPU time of the rounds since the last call.
func (n *Node) Spent() time.Duration { return time.Duration(n.spent.Swap(0)) }

// HasAddress reports whether an address is that of one of the node's pods.
func (n *Node) HasAddress(address netip.Addr) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.roster.addresses[address]
}

// Selects reports whether a process is in a pod that the selectors choose, even before a round has found it.
func (n *Node) Selects(pid uint32) bool {
	at, _ := n.census.placeOf(pid) // one that has gone is nowhere
	n.mu.RLock()
	defer n.mu.RUnlock()
	e := n.roster.at(at)
	return e != nil && e.selected
}

// Home is where a process ran. What is not known is empty.
type Home struct {
	Namespace, Pod, ContainerName string
	// Container is an id.
	Container string
}

// HomeOf places the process that had a pid between two moments. Its container's id may be known or "".
func (n *Node) HomeOf(pid uint32, container string, from, to time.Time) Home {
	n.mu.RLock()
	defer n.mu.RUnlock()
	at := n.census.during(pid, from, to)
	if container != "" && at.container != container {
		at = place{container: container}
	}
	if e := n.roster.at(at); e != nil {
		return Home{e.namespace, e.name, e.containers[at.container], at.container}
	}
	return Home{Container: at.container}
}

func (n *Node) report(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if was := n.current.Swap(err == nil); err != nil {
		n.options.Down(err)
	} else if !was {
		n.mu.RLock()
		pods := n.roster.present
		n.mu.RUnlock()
		n.options.Up(pods)
	}
}

func (n *Node) change(edit func(*roster)) {
	n.mu.Lock()
	edit(&n.roster)
	n.roster.index(time.Now())
	n.mu.Unlock()
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

func (n *Node) patrol(ctx context.Context) {
	tick := time.NewTicker(roundInterval)
	defer tick.Stop()
	for {
		n.spent.Add(int64(cpubudget.CPUTime(func() {
			if err := n.round(time.Now()); err != nil {
				n.options.Warn(err)
			}
		})))
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-n.changed:
			time.Sleep(leastInterval)
		}
	}
}

// round takes the census, and hands over the processes whose pods have become targets, or ceased to be.
func (n *Node) round(now time.Time) error {
	// A process is read afresh before it is adopted, in case its pid has been used again.
	survey, err := n.census.survey(now, func(p *process) bool {
		n.mu.RLock()
		defer n.mu.RUnlock()
		e := n.roster.at(p.place)
		return e != nil && e.selected && !p.watched
	})
	if err != nil {
		return fmt.Errorf("listing the processes: %w", err)
	}
	var coming, going []uint32
	n.mu.Lock()
	n.census.take(survey)
	n.blind++
	var own *entry // its processes are seen even without hostPID
	if self := n.census.live[uint32(os.Getpid())]; self != nil {
		own = n.roster.at(self.place)
	}
	for pid, p := range n.census.live {
		e := n.roster.at(p.place)
		if e == nil {
			continue
		}
		if e != own {
			n.blind = 0
		}
		if e.selected && !p.watched && p.read == n.census.round {
			coming, p.watched, p.forsaken = append(coming, pid), true, false
		} else if !e.selected && e.wasSelected && !p.forsaken { // a child is watched from its birth, before any round
			going, p.watched, p.forsaken = append(going, pid), false, true
		}
	}
	if n.roster.running < 2 { // the one may be the collector's own
		n.blind = 0
	}
	n.mu.Unlock()

	if n.blind >= blindRounds {
		err = fmt.Errorf("pods run on node %q, but no process of theirs can be seen: set hostPID, and check 'kubernetes.node'", n.options.Name)
	}
	return errors.Join(err,
		n.hand(going, n.options.Forsake, func(p *process) { p.forsaken = false }),
		n.hand(coming, n.options.Adopt, func(p *process) { p.watched = false }))
}

// hand undoes the marks of the processes if it fails, so that the next round tries again.
func (n *Node) hand(pids []uint32, to func([]uint32) error, undo func(*process)) error {
	if pids == nil {
		return nil
	}
	err := to(pids)
	if err != nil {
		for _, pid := range pids {
			undo(n.census.live[pid]) // no lookup reads the marks
		}
	}
	return err
}
