package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/profile"
)

// profileRequest is the command line of `underspan profile`.
type profileRequest struct {
	*cobra.Command
	pid, frequency           int
	duration                 time.Duration
	kindName                 string
	kind                     profile.Kind
	idle, perfMaps           bool
	store, trace, span, from string
	base, baseTrace          string
	out, format              string
	// status is the exit status of the command that was profiled.
	status int
}

func profileCommand() *cobra.Command {
	r := &profileRequest{}
	r.Command = &cobra.Command{
		Use:   "profile [flags] (--pid PID | --store DIR --trace ID | --from FILE | -- CMD [ARG...])",
		Short: "Write a profile or a flame graph of a process, a command or a span",
		Long: "Samples a running process or a command, with its descendants, or reads the samples of a stored trace.\n" +
			"Writes pprof, folded stacks or an SVG flame graph; with --base or --base-trace, the difference from another profile.",
		Example: "  underspan profile --pid 4211 --duration 10s --out cpu.svg\n" +
			"  underspan profile --type offcpu --out waits.pprof -- python3 app.py\n" +
			"  underspan profile --store /var/lib/underspan --trace 4bf92f3577b34da6a3ce929d0e0e4736 --out trace.svg\n" +
			"  underspan profile --from after.pprof --base before.pprof --out change.svg",
		RunE: func(cmd *cobra.Command, args []string) error {
			err := r.run(args)
			if r.status == 0 {
				return err
			}
			cmd.SilenceErrors = true
			if err != nil {
				cmd.PrintErrln("Error:", err)
			}
			return exitStatus(r.status)
		},
	}
	flags := r.Flags()
	flags.SetInterspersed(false)
	flags.IntVar(&r.pid, "pid", 0, "sample this process")
	flags.DurationVar(&r.duration, "duration", 10*time.Second, "how long to sample --pid; Ctrl-C ends it sooner")
	flags.StringVar(&r.kindName, "type", "", "cpu, offcpu (waits, with their wakers), alloc (calls of the allocator) or memory (new pages); "+
		"by default cpu, and for a trace both cpu and offcpu")
	flags.IntVar(&r.frequency, "frequency", 499, "samples in a second on a CPU")
	flags.BoolVar(&r.idle, "idle", false, "keep the waits of threads that have no work")
	flags.BoolVar(&r.perfMaps, "perf-maps", true, "set the variables by which CMD's runtime names the code that it compiles")
	flags.StringVar(&r.store, "store", "", "read the embedded store in `DIR`, or ClickHouse at a URL")
	flags.StringVar(&r.trace, "trace", "", "the trace's `ID` in --store; by default that of the slowest span")
	flags.StringVar(&r.span, "span", "", "only the span with this `ID` in --trace")
	flags.StringVar(&r.from, "from", "", "read pprof or folded stacks from `FILE`")
	flags.StringVar(&r.base, "base", "", "show the difference from the pprof or folded stacks in `FILE`")
	flags.StringVar(&r.baseTrace, "base-trace", "", "show the difference from the trace with this `ID` in --store")
	flags.StringVarP(&r.out, "out", "o", "", "write to `FILE`, and not to standard output")
	flags.StringVar(&r.format, "format", "", "pprof, folded or svg; by default as --out ends, or else folded")
	return r.Command
}

func (r *profileRequest) check(command []string) (err error) {
	given := r.Flags().Changed
	sources := slices.DeleteFunc([]bool{given("pid"), len(command) > 0, r.store != "", r.from != ""}, func(is bool) bool { return !is })
	switch live := given("pid") || len(command) > 0; {
	case len(sources) != 1:
		return errors.New("give one of --pid PID, --store DIR, --from FILE, or a command after --")
	case r.store == "" && r.trace+r.span+r.baseTrace != "":
		return errors.New("--trace, --span and --base-trace need --store")
	case r.span != "" && r.trace == "":
		return errors.New("--span needs the --trace that it is in")
	case r.base != "" && r.baseTrace != "":
		return errors.New("give --base or --base-trace, not both")
	case given("duration") && !given("pid"):
		return errors.New("--duration goes with --pid; a command is sampled until it exits")
	case !live && (given("frequency") || r.idle):
		return errors.New("--frequency and --idle go with --pid or a command")
	case r.duration < time.Millisecond || r.duration > 24*time.Hour:
		return fmt.Errorf("--duration must be from 1ms to 24h, not %s", r.duration)
	case r.frequency < 1 || r.frequency > sampler.MaxFrequency:
		return fmt.Errorf("--frequency must be from 1 to %d, not %d", sampler.MaxFrequency, r.frequency)
	}
	if r.kindName != "" {
		if r.kind, err = profile.ParseKind(r.kindName); err != nil {
			return fmt.Errorf("--type: %w", err)
		} else if r.store != "" && !r.kind.IsTime() {
			return errors.New("a span's samples are of the types cpu and offcpu")
		}
	}
	r.format, err = profileFormat(r.format, r.out)
	return err
}

func (r *profileRequest) run(command []string) (err error) {
	if err := r.check(command); err != nil {
		return err
	}
	// Check the files first, so that a mistake does not waste the sampling.
	var before, after *typedProfile
	if r.base != "" {
		before, err = r.readFile(r.base)
	} else if r.baseTrace != "" {
		before, err = r.readStore(r.baseTrace, "")
	}
	if err != nil {
		return err
	}
	_, missing := os.Stat(r.out)
	if r.out != "" {
		out, err := access.OpenOutput(r.out)
		if err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		defer out.Close() // kept open, or the reader of a FIFO would see EOF now
	}
	_, unit := r.kind.Type()
	switch {
	case r.from != "":
		after, err = r.readFile(r.from)
	case r.store != "":
		after, err = r.readStore(r.trace, r.span)
	default:
		if err = before.comparesWith(unit); err == nil {
			after, err = r.sample(command)
		}
	}
	if err == nil {
		err = before.comparesWith(after.unit)
	}
	if err != nil {
		if errors.Is(missing, os.ErrNotExist) {
			_ = os.Remove(r.out) // it was created above, and is still empty
		}
		return err
	}
	return r.write(before, after)
}
