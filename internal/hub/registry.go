package hub

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
)

// Registry lists what the running components offer, under names. Reading takes no lock, since it is done
// for single spans. The zero value is empty.
type Registry[T any] struct {
	changing sync.Mutex
	entries  atomic.Pointer[[]*entry[T]] // copied at each change
}

type entry[T any] struct {
	name  string
	value T
}

func (r *Registry[T]) list() []*entry[T] {
	if list := r.entries.Load(); list != nil {
		return *list
	}
	return nil
}

// Add lists a value until remove is called, which may be done twice. A name may repeat, as it does for a
// processor in two pipelines.
func (r *Registry[T]) Add(name string, value T) (remove func()) {
	added := &entry[T]{name, value}
	r.changing.Lock()
	defer r.changing.Unlock()
	r.entries.Store(new(append(slices.Clone(r.list()), added)))
	return func() {
		r.changing.Lock()
		defer r.changing.Unlock()
		r.entries.Store(new(slices.DeleteFunc(slices.Clone(r.list()), func(e *entry[T]) bool { return e == added })))
	}
}

// All yields the names and the values, the oldest first.
func (r *Registry[T]) All() iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, e := range r.list() {
			if !yield(e.name, e.value) {
				return
			}
		}
	}
}

// Get returns the oldest value with a name, or T's zero value.
func (r *Registry[T]) Get(name string) (none T) {
	for _, e := range r.list() {
		if e.name == name {
			return e.value
		}
	}
	return none
}
