package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// The tools are Debian's libbpf-tools, bpftrace and linux-perf. Each watches the service alone.
var cheapestPeer = watcher{name: "offcputime, runqlat and syscount", tools: func(pid int) [][]string {
	p := strconv.Itoa(pid)
	return [][]string{{"offcputime", "-p", p}, {"runqlat", "-p", p}, {"syscount", "-L", "-p", p}}
}}

func peers() error {
	return compare(workloads, []watcher{
		{name: "bpftrace", tools: func(pid int) [][]string {
			return [][]string{{"bpftrace", "-o", "/dev/null", "-e", fmt.Sprintf(streamingScript, pid)}}
		}},
		{name: "perf record", tools: func(pid int) [][]string {
			events := "sched:sched_switch,sched:sched_waking,sock:sock_send_length,sock:sock_recv_length"
			return [][]string{{"perf", "record", "-q", "-N", "-B", "-o", "/dev/null", "-e", events, "-p", strconv.Itoa(pid)}}
		}},
	})
}

const streamingScript = `
tracepoint:sched:sched_switch /pid == %[1]d/ { @ours[tid] = 1; printf("out %%d %%lld\n", tid, nsecs); }
tracepoint:sched:sched_switch /@ours[args->next_pid]/ { printf("in %%d %%lld\n", args->next_pid, nsecs); }
tracepoint:sched:sched_waking /@ours[args->pid]/ { printf("wake %%d %%lld\n", args->pid, nsecs); }
tracepoint:sock:sock_send_length,tracepoint:sock:sock_recv_length /pid == %[1]d/ { printf("socket %%d %%lld %%d\n", tid, nsecs, args->ret); }`

// attach starts tools, each with a tracefs of its own.
func (s *side) attach(commands [][]string) error {
	for _, command := range commands {
		if _, err := exec.LookPath(command[0]); err != nil {
			return fmt.Errorf("%w: install libbpf-tools, bpftrace and linux-perf", err)
		}
		p, err := harness.Start(nil, append([]string{"unshare", "-m", "sh", "-c", `mount -t tracefs none /sys/kernel/tracing; exec "$@"`, "sh"}, command...)...)
		if err != nil {
			return err
		}
		s.tools = append(s.tools, p)
	}
	time.Sleep(3 * time.Second) // they do not all say when they are ready
	return s.toolsRun()
}

// toolsRun fails if a tool has ended, since it would then seem to cost nothing.
func (s *side) toolsRun() (err error) {
	for _, p := range s.tools {
		if cpuOf(p) == 0 {
			err = errors.Join(err, fmt.Errorf("%s ended early:\n%s", p.Args[6], p.Output()))
		}
	}
	return err
}
