package metrics

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// cpus reads the CPUs' times and frequencies from /proc and /sys. The tracepoints for idling and
// frequency would not do: they never fire in a virtual machine, nor where the processor sets its
// own frequency.
type cpus struct {
	proc, sys string
	before    map[string]float64
}

func (c *cpus) measure(l *seriesTable) error {
	proc, err := procfs.NewFS(c.proc)
	if err != nil {
		return err
	}
	stat, err := proc.Stat()
	if err != nil {
		return fmt.Errorf("reading the CPUs' times: %w", err)
	}
	all := stat.CPUTotal
	modes := map[string]float64{
		"user": all.User, "nice": all.Nice, "system": all.System, "idle": all.Idle,
		"iowait": all.Iowait, "interrupt": all.IRQ + all.SoftIRQ, "steal": all.Steal,
	}
	for mode, before := range c.before {
		modes[mode] = max(modes[mode], before) // idle and iowait can step back
		l.add(l.node, cpuTime, labels{mode}, uint64((modes[mode]-before)*float64(time.Second)))
	}
	c.before = modes

	hasCpufreq := false
	for cpu := range stat.CPU {
		written, _ := os.ReadFile(fmt.Sprintf("%s/devices/system/cpu/cpu%d/cpufreq/scaling_cur_freq", c.sys, cpu))
		if kHz, err := strconv.ParseUint(strings.TrimSpace(string(written)), 10, 64); err == nil {
			l.measure(l.node, cpuFrequency, labels{strconv.FormatInt(cpu, 10)}, 1e3*float64(kHz))
			hasCpufreq = true
		}
	}
	if !hasCpufreq {
		infos, _ := proc.CPUInfo() // if this fails, there is no frequency metric
		for _, info := range infos {
			if info.CPUMHz > 0 {
				l.measure(l.node, cpuFrequency, labels{strconv.Itoa(int(info.Processor))}, 1e6*info.CPUMHz)
			}
		}
	}
	return nil
}
