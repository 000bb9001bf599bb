package engine

import (
	"container/heap"
	"time"
)

// item is something to do at a virtual time.
type item struct {
	time time.Duration
	// external is set on an event of the outside world, such as a reply. It comes before a thread's
	// item of the same time, and need not wait for the threads to block.
	external bool
	// rank orders the items that have the same time.
	rank int
	do   func()
}

func (i *item) cancel() {
	if i != nil {
		i.do = nil
	}
}

// agenda is a heap of items, the earliest first. A cancelled item stays in it until it reaches the
// top.
type agenda []*item

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(*item)) }

func (a agenda) Less(i, j int) bool {
	if a[i].time != a[j].time {
		return a[i].time < a[j].time
	}
	if a[i].external != a[j].external {
		return a[i].external
	}
	return a[i].rank < a[j].rank
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (a *agenda) add(i *item) *item {
	heap.Push(a, i)
	return i
}

// first returns the next item that is still to be done, or nil.
func (a *agenda) first() *item {
	for len(*a) > 0 && (*a)[0].do == nil {
		heap.Pop(a)
	}
	if len(*a) == 0 {
		return nil
	}
	return (*a)[0]
}

func (a *agenda) take() func() { return heap.Pop(a).(*item).do }
