package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/underspan/underspan/internal/replay/engine"
	"github.com/underspan/underspan/internal/replay/fault"
	"github.com/underspan/underspan/internal/storage/rows"
)

// diverged is the exit status of a replay in which the program departed from its recording.
const diverged = 125

type replayFlags struct {
	engine.Plan
	fails, delays, timeouts, scenarios []string
	traces                             []string
	store                              string
	sweep                              int
	statusOnly, compare                bool
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay FILE [FAULT...] [-- CMD [ARG...]]",
		Short: "Run a program against a recording, with no network",
		Long: "Replays a recording in a sandbox and in virtual time, with the recorded program or with CMD in its place.\n" +
			"The program's output and exit status pass through. Exit status 125 means that it diverged.\n" +
			"MATCH is a comma list of syscall=NAME, path=GLOB, peer=HOST:PORT and nth=N.",
		Example: "  underspan replay incident.rec --fail syscall=connect,nth=2,errno=ECONNREFUSED\n" +
			"  underspan replay incident.rec -- python3 fixed.py",
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, f.Command = args[:dash], args[dash:]
				if len(f.Command) == 0 {
					return errors.New("there is no program after --")
				}
			}
			if len(args) != 1 {
				return errors.New("give one recording, and any other program after --, as in `replay app.rec -- ./fixed`")
			}
			if err := f.check(); err != nil {
				return err
			}
			status, err := f.replay(cmd, args[0])
			if err != nil {
				return err
			}
			cmd.SilenceErrors = true
			return exitStatus(status)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.fails, "fail", nil, "fail calls: `MATCH,errno=NAME`")
	flags.StringArrayVar(&f.delays, "delay", nil, "make answers later: `MATCH,by=DURATION`")
	flags.StringArrayVar(&f.timeouts, "timeout", nil, "change the program's timeout: `MATCH,to=DURATION`")
	flags.StringArrayVar(&f.scenarios, "scenario", nil, "take faults from `FILE`, one to a line")
	flags.IntVar(&f.sweep, "sweep", 0, "try `N` seeds, and print the first that changes the exit status or stdout")
	flags.BoolVar(&f.statusOnly, "status-only", false, "in a sweep, let stdout change")
	flags.Uint64Var(&f.Seed, "seed", 0, "delay answers at random, as seed `N` says; in a sweep, the first seed")
	flags.DurationVar(&f.Jitter, "jitter", 100*time.Millisecond, "the longest of a seed's delays")
	flags.StringVar(&f.store, "store", "", "take FILE for a recording's id, a trace id or \"latest\", in the embedded store in `DIR` or in ClickHouse at a URL")
	flags.StringArrayVar(&f.traces, "trace", nil, "of a window, only the requests of the trace with this `ID`; may be repeated")
	flags.TimeVar(&f.Requests.From, "from", time.Time{}, []string{time.RFC3339}, "of a window, only the requests from this `TIME` on, in RFC 3339")
	flags.TimeVar(&f.Requests.To, "to", time.Time{}, []string{time.RFC3339}, "of a window, only the requests up to this `TIME`")
	flags.BoolVar(&f.Paced, "paced", false, "take as long as the recording did")
	flags.BoolVar(&f.compare, "compare", false, "print before and after, as is always done for CMD and for a window")
	flags.StringArrayVar(&f.Live, "live", nil, "take files that fit `GLOB` from this machine; may be repeated")
	flags.StringArrayVar(&f.Unchecked, "unchecked", nil, "let the program send anything to `HOST:PORT`; may be repeated")
	return cmd
}

func (f *replayFlags) check() error {
	if f.sweep < 0 || f.Jitter <= 0 || f.Jitter > fault.MaxDuration {
		return errors.New("--sweep cannot be negative, and --jitter must be over 0s and at most 24h")
	}
	for _, given := range []struct {
		action fault.Action
		texts  []string
	}{{fault.Fail, f.fails}, {fault.Delay, f.delays}, {fault.Timeout, f.timeouts}} {
		for _, text := range given.texts {
			parsed, err := fault.Parse(given.action, text)
			if err != nil {
				return err
			}
			f.Faults = append(f.Faults, parsed)
		}
	}
	for _, path := range f.scenarios {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		faults, err := fault.ReadScenario(file)
		file.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		f.Faults = append(f.Faults, faults...)
	}
	for _, given := range f.traces {
		id, err := rows.ParseTraceID(given)
		if err != nil {
			return fmt.Errorf("--trace: %w", err)
		}
		f.Requests.TraceIDs = append(f.Requests.TraceIDs, id.String())
	}
	for _, peer := range f.Unchecked {
		if _, _, err := fault.ParsePeer(peer); err != nil {
			return fmt.Errorf("--unchecked: %w", err)
		}
	}
	return checkGlobs("--live", f.Live)
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// open opens a recording by its path, or by its name in --store. If the name is a trace's id and
// there is no --trace, it also selects that trace's requests.
func (f *replayFlags) open(ctx context.Context, name string) (io.ReadSeekCloser, error) {
	if f.store != "" {
		data, traceID, err := storedRecording(ctx, f.store, name)
		if traceID != "" && len(f.traces) == 0 {
			f.Requests.TraceIDs = []string{traceID}
		}
		return inMemory{bytes.NewReader(data)}, err
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory, not a recording; for a store, give `latest --store %[1]s`", name)
	}
	return os.Open(name)
}

func (f *replayFlags) replay(cmd *cobra.Command, path string) (status int, err error) {
	file, err := f.open(cmd.Context(), path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if f.sweep > 0 {
		seed, how, err := engine.Sweep(cmd.Context(), file, f.Plan, f.sweep, f.statusOnly)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", path, err)
		} else if seed == 0 {
			cmd.PrintErrf("underspan: all %d seeds pass\n", f.sweep)
			return 0, nil
		}
		cmd.PrintErrf("underspan: seed %d fails: %s\nunderspan: to see it, replay with --seed %[1]d --jitter %[3]v\n", seed, how, f.Jitter)
		return 1, nil
	}
	result, err := engine.Run(cmd.Context(), file, f.Plan, os.Stdout, os.Stderr)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	if f.compare || len(f.Command) > 0 || result.Window {
		result.Compare(cmd.ErrOrStderr())
	}
	for _, note := range result.Notes {
		cmd.PrintErrln("underspan:", note)
	}
	if result.Divergence != "" {
		cmd.PrintErrln("underspan: diverged", result.Divergence)
		return diverged, nil
	}
	return result.After.Status, nil
}

func sandboxCommand() *cobra.Command {
	return &cobra.Command{
		Use:    engine.InsideCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return engine.Inside() },
	}
}
