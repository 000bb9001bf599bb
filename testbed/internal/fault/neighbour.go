package fault

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Neighbours are processes that spin on a victim's CPU.
type Neighbours struct {
	victim   int
	allowed  unix.CPUSet
	spinners []*exec.Cmd
}

// Crowd pins a process to one CPU, and starts n processes with the given name
// that spin there.
func Crowd(victim, n int, name string) (*Neighbours, error) {
	c := &Neighbours{victim: victim}
	if err := unix.SchedGetaffinity(victim, &c.allowed); err != nil {
		return nil, err
	}
	var one unix.CPUSet
	for cpu := 0; one.Count() == 0; cpu++ {
		if c.allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	err := pin(victim, &one)
	for i := 0; i < n && err == nil; i++ {
		spinner := exec.Command("/bin/sh", "-c", `printf %s "$0" >/proc/$$/comm; while :; do :; done`, name)
		spinner.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		err = spinner.Start()
		if err == nil {
			c.spinners = append(c.spinners, spinner)
			err = pin(spinner.Process.Pid, &one)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close kills the spinning processes, and restores the victim's CPU affinity.
func (c *Neighbours) Close() error {
	for _, spinner := range c.spinners {
		_ = spinner.Process.Kill()
		_ = spinner.Wait() // reports the kill
	}
	return pin(c.victim, &c.allowed)
}

func pin(pid int, cpus *unix.CPUSet) error {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		tid, _ := strconv.Atoi(thread.Name())
		if failed := unix.SchedSetaffinity(tid, cpus); !errors.Is(failed, unix.ESRCH) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
