package stacks

import (
	"fmt"
	"os"
)

// ticks are the time that the machine's CPUs have spent, in the kernel's unit.
type ticks struct{ idle, all float64 }

func readTicks() (t ticks, err error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return t, err
	}
	var user, nice, system, idle, iowait, irq, softirq, steal float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
	return ticks{idle + iowait, user + nice + system + idle + iowait + irq + softirq + steal}, err
}

// busySince is the share of the CPUs' time that was not idle.
func (t ticks) busySince(earlier ticks) float64 {
	return 1 - (t.idle-earlier.idle)/max(1, t.all-earlier.all)
}
