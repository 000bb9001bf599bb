package control

import (
	"maps"
	"sync"
)

var listed = struct {
	sync.Mutex
	boards map[string]Board
}{boards: map[string]Board{}}

// List makes a receiver's board known in this process, until unlist is called. An
// extension has no other way to reach a receiver.
func List(id string, board Board) (unlist func()) {
	listed.Lock()
	defer listed.Unlock()
	listed.boards[id] = board
	return func() {
		listed.Lock()
		defer listed.Unlock()
		delete(listed.boards, id)
	}
}

// Listed returns the boards of this process, by their receivers' ids.
func Listed() map[string]Board {
	listed.Lock()
	defer listed.Unlock()
	return maps.Clone(listed.boards)
}
