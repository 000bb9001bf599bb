package proc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/underspan/underspan/internal/model/record"
)

// ErrNoCall means that a thread is running, or blocked outside any syscall.
var ErrNoCall = errors.New("the thread is not blocked in a syscall")

// Call is the syscall in which a thread is blocked.
type Call struct {
	Syscall record.Syscall
	Args    [6]uint64
}

// Call returns a blocked thread's syscall.
func (Node) Call(tid record.TID) (Call, error) {
	text, err := read(path(tid, "syscall"))
	if err != nil {
		return Call{}, err
	}
	return parseCall(text)
}

func parseCall(text string) (c Call, err error) {
	fields := strings.Fields(text)
	if len(fields) <= len(c.Args) {
		return Call{}, ErrNoCall
	}
	nr, err := strconv.ParseUint(fields[0], 10, 15)
	for i := 0; i < len(c.Args) && err == nil; i++ {
		c.Args[i], err = strconv.ParseUint(fields[1+i], 0, 64)
	}
	if err != nil {
		return Call{}, fmt.Errorf("reading a thread's syscall: %w", err)
	}
	c.Syscall = record.Syscall(nr)
	return c, nil
}
