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
	// minInterval spaces the rounds that changes to pods bring about.
	minInterval = 50 * time.Millisecond
	// After so many rounds in which pods run but none of their processes is seen, the
	// configuration must be wrong.
	maxRoundsUnseen = 20
)

// Options name the node, and the functions that hear of its changes. The functions are called from the Node's goroutines.
type Options struct {
	// Name is the node's, as the API server knows it.
	Name string
	// Kubeconfig is a file. If it is "", the service account of the Collector's pod is used.
	Kubeconfig string
	// Selectors choose the pods whose processes are targets.
	Selectors []Selector
	// Adopt gets the processes that have become targets, and Remove those that have ceased to be.
	Adopt, Remove func(pids []uint32) error
	// Down hears of each failure to reach the API server. Up hears that the pods are current, and
	// how many they are, at first and after a failure.
	Down func(error)
	Up   func(pods int)
	// Warn hears of any other fault.
	Warn func(error)
}

// Node follows the pods of one Kubernetes node, and their processes. Its methods are safe for concurrent use.
type Node struct {
	options Options
	stop    context.CancelFunc
	running sync.WaitGroup
	changed chan struct{}
	current atomic.Bool
	spent   atomic.Int64
	// roundsUnseen counts the rounds since a process of another pod was seen.
	roundsUnseen int

	// mu guards pods and processes. The goroutine that runs the rounds is the only writer of
	// processes, and reads it without the lock.
	mu        sync.RWMutex
	pods      podTable
	processes *processTable
}

// Follow returns at once, and never gives up on the API server. While that is down, the pods are
// those last heard of, and their new processes are still found.
func Follow(options Options) *Node {
	n := newNode(options, "/proc")
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.running.Go(func() { n.watch(ctx) })
	n.running.Go(func() { n.runRounds(ctx) })
	return n
}

func newNode(options Options, proc string) *Node {
	return &Node{
		options: options, changed: make(chan struct{}, 1), processes: newProcessTable(proc),
		pods: podTable{selectors: options.Selectors, entries: map[types.UID]*entry{}},
	}
}

// Close returns when no function of the Options runs any more.
func (n *Node) Close() {
	n.stop()
	n.running.Wait()
}

// IsCurrent reports whether the last request to the API server succeeded.
func (n *Node) IsCurrent() bool { return n.current.Load() }

// Spent returns the CPU time of the rounds since the last call.
func (n *Node) Spent() time.Duration { return time.Duration(n.spent.Swap(0)) }

// HasAddress reports whether an address is that of one of the node's pods.
func (n *Node) HasAddress(address netip.Addr) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.pods.addresses[address]
}

// Selects reports whether a process is in a pod that the selectors choose, even before a round has found it.
func (n *Node) Selects(pid uint32) bool {
	at, _ := n.processes.placeOf(pid) // a process that has ended has the zero place
	n.mu.RLock()
	defer n.mu.RUnlock()
	e := n.pods.at(at)
	return e != nil && e.selected
}

// Location is where a process ran. What is not known is empty.
type Location struct {
	Namespace, Pod, ContainerName string
	// Container is an id.
	Container string
}

// LocationOf locates the process that had a pid between two moments. container is the id of
// its container, or "" if the caller does not know it.
func (n *Node) LocationOf(pid uint32, container string, from, to time.Time) Location {
	n.mu.RLock()
	defer n.mu.RUnlock()
	at := n.processes.during(pid, from, to)
	if container != "" && at.container != container {
		at = place{container: container}
	}
	if e := n.pods.at(at); e != nil {
		return Location{e.namespace, e.name, e.containers[at.container], at.container}
	}
	return Location{Container: at.container}
}

func (n *Node) report(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if was := n.current.Swap(err == nil); err != nil {
		n.options.Down(err)
	} else if !was {
		n.mu.RLock()
		pods := n.pods.present
		n.mu.RUnlock()
		n.options.Up(pods)
	}
}

func (n *Node) change(edit func(*podTable)) {
	n.mu.Lock()
	edit(&n.pods)
	n.pods.index(time.Now())
	n.mu.Unlock()
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

func (n *Node) runRounds(ctx context.Context) {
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
			time.Sleep(minInterval)
		}
	}
}

// round scans /proc, and passes on the processes whose pods have become targets, or ceased to be.
func (n *Node) round(now time.Time) error {
	// A process is read afresh before it is adopted, in case its pid has been used again.
	scan, err := n.processes.scan(now, func(p *process) bool {
		n.mu.RLock()
		defer n.mu.RUnlock()
		e := n.pods.at(p.place)
		return e != nil && e.selected && !p.watched
	})
	if err != nil {
		return fmt.Errorf("listing the processes: %w", err)
	}
	var coming, going []uint32
	n.mu.Lock()
	n.processes.apply(scan)
	n.roundsUnseen++
	var own *entry // the Collector's pod, whose processes are seen even without hostPID
	if self := n.processes.live[uint32(os.Getpid())]; self != nil {
		own = n.pods.at(self.place)
	}
	for pid, p := range n.processes.live {
		e := n.pods.at(p.place)
		if e == nil {
			continue
		}
		if e != own {
			n.roundsUnseen = 0
		}
		if e.selected && !p.watched && p.read == n.processes.round {
			coming, p.watched, p.removed = append(coming, pid), true, false
		} else if !e.selected && e.wasSelected && !p.removed { // a child is watched from its birth, before any round
			going, p.watched, p.removed = append(going, pid), false, true
		}
	}
	if n.pods.running < 2 { // a single pod may be the Collector's own
		n.roundsUnseen = 0
	}
	n.mu.Unlock()

	if n.roundsUnseen >= maxRoundsUnseen {
		err = fmt.Errorf("pods run on node %q, but no process of theirs can be seen: set hostPID, and check 'kubernetes.node'", n.options.Name)
	}
	return errors.Join(err,
		n.notify(going, n.options.Remove, func(p *process) { p.removed = false }),
		n.notify(coming, n.options.Adopt, func(p *process) { p.watched = false }))
}

// notify passes pids to one of the Options' functions. If that fails, notify undoes the
// processes' marks, so that the next round tries again.
func (n *Node) notify(pids []uint32, to func([]uint32) error, undo func(*process)) error {
	if pids == nil {
		return nil
	}
	err := to(pids)
	if err != nil {
		for _, pid := range pids {
			undo(n.processes.live[pid]) // no lookup reads the marks
		}
	}
	return err
}
