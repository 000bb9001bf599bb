package syscalls

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryClassSaysWhatItWaitsOn(t *testing.T) {
	for class := range Class(classes) {
		assert.Contains(t, waitsOn, class, "add class %d to waitsOn", class)
	}
}

func TestShapes(t *testing.T) {
	got := map[string]uint8{}
	for _, info := range For("amd64") {
		got[info.Name] = info.Shape()
	}
	assert.Subset(t, got, map[string]uint8{
		"read": 0x51, "writev": 0x21, "recvmsg": 0x71, "futex": 2, "poll": 3, "select": 4, "epoll_wait": 5, "wait4": 6,
		"flock": 7, "accept4": 0x48, "kill": 9, "fsync": 10, "connect": 1, "prctl": 0x80, "nanosleep": 0,
	})
}
