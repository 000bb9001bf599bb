package probe

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// pingPong has two processes pass a byte back and forth. Whenever a second is up, the child prints its
// pid, and keeps its parent waiting until a line comes. The argument names the call in which the parent waits.
const pingPong = `
import os, select, sys, time
ping, pong = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(ping[1])
    while True:
        until = time.monotonic() + 1
        while os.read(ping[0], 1) and time.monotonic() < until:
            os.write(pong[1], b"x")
        print(os.getpid(), flush=True)
        if not sys.stdin.readline():
            os._exit(0)
        os.write(pong[1], b"x")
os.close(pong[1])
epoll, poll = select.epoll(), select.poll()
epoll.register(pong[0], select.EPOLLIN)
poll.register(pong[0], select.POLLIN)
wait = {"read": lambda: None, "epoll": epoll.poll, "poll": poll.poll}[sys.argv[1]]
while True:
    os.write(ping[1], b"x")
    wait()
    if not os.read(pong[0], 1):
        break
`

func TestABusyUntracedThreadsLongWaitKeepsItsObjectItsWakerAndTheRunBefore(t *testing.T) {
	const stall, rounds = 50 * time.Millisecond, 3
	p := open(t)
	require.NoError(t, p.Detach(Syscalls))
	require.NoError(t, p.Shed(timeline.Untraced))
	for _, call := range []string{"read", "epoll", "poll"} {
		t.Run(call, func(t *testing.T) {
			command := exec.Command("python3", "-c", pingPong, call)
			input, err := command.StdinPipe()
			require.NoError(t, err)
			output, err := command.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, command.Start())
			lines, parent := bufio.NewReader(output), record.PID(command.Process.Pid)
			var child record.PID
			for round := 0; ; round++ {
				_, err := fmt.Fscanln(lines, &child)
				require.NoError(t, err)
				if round == rounds {
					break
				}
				time.Sleep(stall)
				waits, err := p.OpenWaits()
				require.NoError(t, err)
				i := slices.IndexFunc(waits, func(w record.Wait) bool { return w.PID() == parent })
				require.GreaterOrEqual(t, i, 0, "the wait is listed while it is open")
				assert.False(t, waits[i].Is(record.Inherited))
				assert.GreaterOrEqual(t, waits[i].Duration(), stall/2)
				if call != "epoll" {
					assert.Equal(t, record.Pipe, waits[i].Kind())
				}
				_, err = fmt.Fprintln(input)
				require.NoError(t, err)
			}
			records := slices.DeleteFunc(drainAll(t, p), func(r record.Record) bool { return r.PID() != parent })
			require.NoError(t, input.Close())
			require.NoError(t, command.Wait())

			stalls := 0
			for _, r := range records {
				wait := record.Wait{Record: r}
				if r.Type() != record.TypeWait || wait.Runnable().Sub(r.Start()) < stall/2 || wait.Kind() != record.Pipe {
					continue
				}
				if waker, _ := wait.Waker(); waker.PID != child {
					continue
				}
				stalls++
				assert.True(t, slices.ContainsFunc(records, func(run record.Record) bool {
					return run.Type() == record.TypeRun && run.End() == r.Start()
				}), "the run before the wait is on record")
			}
			assert.GreaterOrEqual(t, stalls, rounds, "waits for the pipe that the child ended")
		})
	}
}
