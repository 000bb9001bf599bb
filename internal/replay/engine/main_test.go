package engine

import (
	"errors"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
)

// The seed is fixed unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	ms = time.Millisecond
	// uptime is the monotonic clock at the start of every test's recording.
	uptime = 1000 * time.Second
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

// recordingOf returns a run of one second by a process with this one's id.
func recordingOf(conversations ...*recording.Conversation) *recording.Recording {
	r := &recording.Recording{Conversations: conversations, End: recording.End{Time: time.Second}}
	r.PID, r.UID, r.GID, r.Stdio, r.Clocks = os.Getpid(), os.Getuid(), os.Getgid(), recording.StandardNames[:], make([]int64, recording.Clocks)
	r.Clocks[unix.CLOCK_REALTIME], r.Clocks[unix.CLOCK_MONOTONIC] = noon.UnixNano(), int64(uptime)
	for i, c := range conversations {
		c.ID, c.Process = i+1, r.PID
	}
	return r
}

func streamOf(role recording.Role, name string, at time.Duration, events ...*recording.Event) *recording.Conversation {
	return &recording.Conversation{Stream: &recording.Stream{Role: role, Name: name, Time: at}, Events: events}
}

func sent(at time.Duration, data string) *recording.Event {
	return &recording.Event{Time: at, Op: recording.Sent, Data: []byte(data)}
}

func received(at time.Duration, data string) *recording.Event {
	return &recording.Event{Time: at, Op: recording.Received, Data: []byte(data)}
}

const traceA, traceB = "4bf92f3577b34da6a3ce929d0e0e4736", "0af7651916cd43dd8448eb211c80319c"

func get(path, traceID string) string {
	if traceID == "" {
		return "GET " + path + " HTTP/1.1\r\n\r\n"
	}
	return "GET " + path + " HTTP/1.1\r\ntraceparent: 00-" + traceID + "-00f067aa0ba902b7-01\r\n\r\n"
}

func contents(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
