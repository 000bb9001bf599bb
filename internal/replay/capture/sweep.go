package capture

import "maps"

// sweepEvery is the fewest new sockets between two sweeps.
const sweepEvery = 1024

// add notes a new socket. A close does not show whether a copy of the descriptor
// lives on, so closed sockets are found now and then among all that are held.
func (s *sockets) add(link string, k *socket, held func() map[string]bool) {
	if len(s.open) >= s.sweepAt {
		s.sweep(held())
	}
	s.open[link] = k
}

// sweep forgets a socket that is missed twice in a row. A socket that is missed once may have been
// on its way to another descriptor or process.
func (s *sockets) sweep(held map[string]bool) {
	for link, k := range s.open {
		if k.missed && !held[link] {
			delete(s.open, link)
		}
		k.missed = !held[link]
	}
	maps.DeleteFunc(s.watched, func(_ epollKey, w epollEntry) bool { return !held[w.link] && s.open[w.link] == nil })
	s.sweepAt = len(s.open) + max(sweepEvery, len(held))
}
