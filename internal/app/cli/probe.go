package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/signal"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/internal/present/terminal"
)

type probeOptions struct {
	liveprobe.Request
	pid          int
	budget       string
	asJSON, list bool
}

func probeCommand() *cobra.Command {
	var o probeOptions
	cmd := &cobra.Command{
		Use:   "probe --pid PID [--duration D] [--json] SPEC",
		Short: "Show a latency histogram of one function of a running process, or of the kernel",
		Long: "SPEC is uprobe:[PATH:]SYMBOL, usdt:[PATH:]PROVIDER:NAME, fentry:FUNC, kprobe:FUNC or tracepoint:GROUP:NAME.\n" +
			"The probe is detached after --duration, over its --budget, on Ctrl-C, or when the process exits.",
		Example: "  underspan probe --pid 4211 uprobe:main.charge\n  underspan probe --pid 4211 --args str uprobe:libc:getaddrinfo\n" +
			"  underspan probe --pid 4211 usdt:python:gc__start\n  underspan probe --pid 4211 --list 'uprobe:main.*'",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Probe = strings.Join(args, "")
			if o.list {
				return o.printList(cmd)
			} else if err := o.validate(cmd.Flags().Changed("pid")); err != nil {
				return err
			}
			return o.measure(cmd)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.pid, "pid", 0, "the process; only its calls are timed")
	flags.DurationVar(&o.Duration, "duration", liveprobe.DefaultDuration, "detach after this long")
	flags.StringVar(&o.budget, "budget", fmt.Sprint(100*liveprobe.DefaultBudget, "%"), "detach if it costs more than this `share` of one CPU")
	flags.StringVar(&o.Until, "until", "", "the `SPEC` that closes a USDT probe or tracepoint; by default its name tells")
	flags.StringSliceVar(&o.Arguments, "args", nil, "show the slowest calls' arguments, of these `types`: int, int32, uint, hex, str, or _ to skip one")
	flags.StringArrayVar(&o.Redact, "redact", nil, "also mask this `regexp` in the arguments")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON")
	flags.BoolVar(&o.list, "list", false, "list what can be probed; SPEC is then a pattern, with *")
	return cmd
}

func (o *probeOptions) validate(hasPID bool) error {
	if _, err := liveprobe.ParseSpec(o.Probe); err != nil {
		return err
	} else if !hasPID {
		return errors.New("give --pid: a probe times one process")
	} else if o.Duration == 0 {
		return errors.New("'--duration' must be above 0: every probe has a cap")
	}
	number, isShare := strings.CutSuffix(o.budget, "%")
	percent, err := strconv.ParseFloat(number, 64)
	if !isShare || err != nil || percent == 0 {
		return fmt.Errorf("'--budget' must be a percentage above 0, such as 10%%, not %q", o.budget)
	}
	o.Budget = percent / 100
	return o.Validate("--")
}

func (o *probeOptions) measure(cmd *cobra.Command) error {
	// A suspended process could not enforce the probe's limits, so Ctrl-Z ends the probe too.
	ctx, release := signal.NotifyContext(cmd.Context(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGTSTP)
	defer release()
	probe, err := liveprobe.Start(o.pid, o.Request)
	if err != nil {
		return err
	}
	progress := terminal.NewText(cmd.ErrOrStderr())
	progress.Line("Attached to %s for up to %s.", terminal.Plain(probe.Result().Attached), o.Duration)
	select {
	case <-probe.Done():
	case <-ctx.Done():
		probe.Stop("it was interrupted")
	}
	result := probe.Result()
	if result.Ended == liveprobe.Failed {
		return errors.New(result.Why)
	} else if o.asJSON {
		if result.Ended == liveprobe.OverBudget {
			progress.Line("Detached early: %s.", result.Why)
		}
		return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
	}
	text := terminal.NewText(cmd.OutOrStdout())
	showProbe(text, result)
	return text.Err()
}

func (o *probeOptions) printList(cmd *cobra.Command) error {
	kind, _, _ := strings.Cut(o.Probe, ":")
	if k := liveprobe.Kind(kind); !cmd.Flags().Changed("pid") && k != liveprobe.Tracepoint && k != liveprobe.Fentry && k != liveprobe.Kprobe {
		return errors.New("give --pid, or a pattern that begins with tracepoint, fentry or kprobe")
	}
	specs, err := liveprobe.List(o.pid, o.Probe)
	if len(specs) == 0 {
		return errors.Join(err, fmt.Errorf("nothing matches %q", o.Probe))
	} else if err != nil {
		cmd.PrintErrln("Some files are left out:", err)
	}
	if o.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(specs)
	}
	text := terminal.NewText(cmd.OutOrStdout())
	for _, spec := range specs {
		text.Line("%s", terminal.Plain(spec))
	}
	return text.Err()
}
