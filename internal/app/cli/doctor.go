package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/present/terminal"
)

// finding is the result of one probe group or check that doctor tried.
type finding struct {
	Name  string `json:"name"`
	OK    bool   `json:"ok"`
	Gives string `json:"gives"`
	// Note names the fallback that is used for a hook that this kernel lacks, or says how a check was decided.
	Note    string `json:"note,omitempty"`
	Problem string `json:"problem,omitempty"`
	Fix     string `json:"fix,omitempty"`
}

type diagnosis struct {
	// OK is set if spans can be explained at all.
	OK     bool      `json:"ok"`
	Kernel string    `json:"kernel"`
	Arch   string    `json:"arch"`
	Probes []finding `json:"probes"`
	Checks []finding `json:"checks"`
	// Joins is nil if no collector answered.
	Joins *joins `json:"joins,omitempty"`
	// History is nil if no collector with a timeline answered.
	History       *history      `json:"history,omitempty"`
	DefaultMemory defaultMemory `json:"default_memory"`
}

func doctorCommand() *cobra.Command {
	var asJSON bool
	var metrics string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this kernel and these privileges allow",
		Long:  "Loads and attaches each group of probes, watching no process. Fails if the scheduler's cannot be had, or fail their self-test.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d := examine()
			if metrics != "" {
				// No collector need be running, so this fails only if the user gave --metrics.
				if own, err := fetchOwnMetrics(cmd.Context(), metrics); err == nil {
					d.Joins, d.History = joinsOf(own), historyOf(own)
				} else if cmd.Flags().Changed("metrics") {
					return fmt.Errorf("--metrics: %w", err)
				}
			}
			var err error
			if asJSON {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				err = encoder.Encode(d)
			} else {
				err = d.write(terminal.NewText(cmd.OutOrStdout()))
			}
			if err == nil && !d.OK {
				cmd.SilenceErrors, err = true, exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&metrics, "metrics", "http://127.0.0.1:8888/metrics", "the `URL` of a running collector's own metrics, for its history and advice on its joins; empty for none")
	return cmd
}

func examine() diagnosis {
	d := diagnosis{Kernel: probe.KernelRelease(), Arch: runtime.GOARCH, DefaultMemory: readDefaultMemory()}
	optional := probe.Optional
	probes, err := probe.Open(probe.Options{Groups: optional, BufferBytes: 1 << 16, ReadHeaders: true})
	if unavailable := (*probe.Unavailable)(nil); errors.As(err, &unavailable) {
		d.Probes = []finding{{Name: probe.Scheduler.Name, Gives: probe.Scheduler.Gives, Problem: unavailable.Cause, Fix: unavailable.Fix}}
		for _, group := range optional {
			d.Probes = append(d.Probes, finding{Name: group.Name, Gives: group.Gives, Problem: "it needs the scheduler probes"})
		}
	} else {
		defer probes.Close()
		d.OK = true
		for _, s := range probes.Statuses {
			f := finding{Name: s.Group.Name, OK: s.Err == nil, Gives: s.Group.Gives, Note: s.Note}
			if s.Err != nil {
				f.Problem, f.Fix = s.Err.Error(), probe.NeedsKernel
			}
			d.Probes = append(d.Probes, f)
		}
	}
	check := func(name, gives string, ok bool, problem, fix string) {
		if ok {
			problem, fix = "", ""
		}
		d.Checks = append(d.Checks, finding{Name: name, OK: ok, Gives: gives, Problem: problem, Fix: fix})
	}
	check("capabilities", "the right to load probes", len(probe.MissingCapabilities()) == 0,
		"CAP_BPF or CAP_PERFMON is missing", "run as root, or grant both")
	check("btf", "the kernel's types, to which the probes adapt", probe.CheckBTF() == nil,
		"/sys/kernel/btf/vmlinux cannot be read", "use a kernel built with CONFIG_DEBUG_INFO_BTF=y")
	check("lockdown", "the right to read the kernel's memory", !probe.LockedDown(),
		"the kernel is locked down for confidentiality", "boot with lockdown=integrity")
	untested := finding{Problem: "it needs the scheduler probes"}
	if errors.Is(err, probe.ErrSelfTest) {
		untested = d.Probes[0]
	}
	check("self_test", "proof, by a known event, of the probes' clock and process numbers", d.OK, untested.Problem, untested.Fix)
	check("pid_namespace", "a view of every process on the node", probe.SeesWholeNode(),
		"only this PID namespace can be watched", "run on the host, or set hostPID")
	check("go_binaries", "goroutines in other users' Go programs", probe.HasCapability(unix.CAP_SYS_PTRACE),
		"their binaries cannot be read", "grant CAP_SYS_PTRACE")
	reads := probe.InterruptReads()
	check("tick_sampling", "goroutines, garbage collectors and interpreters' stacks, read at timer ticks", reads.Safe,
		"reading a program's memory in an interrupt may hang this kernel: "+reads.Reason, reads.Fix)
	if reads.Safe {
		d.Checks[len(d.Checks)-1].Note = reads.Reason
	}
	return d
}

func (d diagnosis) write(t *terminal.Text) error {
	t.Line("Linux %s on %s", d.Kernel, d.Arch)
	for _, section := range []struct {
		title    string
		findings []finding
	}{{"Probes", d.Probes}, {"Environment", d.Checks}} {
		t.Line("\n%s", section.title)
		for _, f := range section.findings {
			if f.OK {
				t.Line("  ok       %-14s %s", f.Name, f.Gives)
				if f.Note != "" {
					t.Line("%26shere: %s", "", f.Note)
				}
				continue
			}
			t.Line("  MISSING  %-14s %s\n%26swhy: %s", f.Name, f.Gives, "", f.Problem)
			if f.Fix != "" {
				t.Line("%26sfix: %s", "", f.Fix)
			}
		}
	}
	if d.History != nil {
		d.History.write(t)
	} else {
		d.DefaultMemory.write(t)
	}
	if d.Joins != nil {
		d.Joins.write(t)
	}
	if d.OK {
		t.Line("\nSpans can be explained here.")
	} else {
		t.Line("\nSpans cannot be explained here. A collector would forward them as they are.")
	}
	return t.Err()
}
