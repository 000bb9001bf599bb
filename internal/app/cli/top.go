package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/present/top"
)

const minInterval, maxInterval = 10 * time.Millisecond, time.Hour

type topOptions struct {
	pids               []int
	interval, duration time.Duration
	count              int
	asJSON, all        bool
}

func topCommand() *cobra.Command {
	var o topOptions
	cmd := &cobra.Command{
		Use:   "top [--pid PID]...",
		Short: "Show live where threads spend their time, and what they are still waiting for",
		Long: "Needs no spans, so it answers for hung requests, deadlocks and untraced processes.\n" +
			"At a terminal it redraws until q or Ctrl-C. Otherwise it prints one frame and exits.",
		Example: "  underspan top --pid 4211\n  underspan top --pid 4211 --json --count 10",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pids, err := o.validate()
			if err != nil {
				return err
			}
			terminal, _ := cmd.OutOrStdout().(*os.File)
			if terminal != nil && !term.IsTerminal(int(terminal.Fd())) {
				terminal = nil
			}
			if terminal == nil && o.duration == 0 && !cmd.Flags().Changed("count") {
				o.count = 1
			}
			if o.duration > 0 {
				o.interval = min(o.interval, o.duration)
			}
			ctx, quit := signal.NotifyContext(cmd.Context(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
			defer quit()
			watch, err := top.Open(pids, o.interval)
			if err != nil {
				return err
			}
			if terminal != nil && !o.asJSON && os.Getenv("TERM") != "dumb" {
				err = o.onScreen(ctx, watch, terminal)
			} else {
				err = o.frames(ctx, watch, o.printer(cmd.OutOrStdout()))
			}
			if watch.Gone() {
				cmd.PrintErrln("No watched process is left.")
			}
			return errors.Join(err, watch.Close())
		},
	}
	flags := cmd.Flags()
	flags.IntSliceVar(&o.pids, "pid", nil, "watch process `PID` and its descendants; may be repeated (default: the whole node)")
	flags.DurationVar(&o.interval, "interval", time.Second, "the time that a frame covers")
	flags.IntVar(&o.count, "count", 0, "end after `N` frames; 0 for no end (default: 0 at a terminal or with --duration, else 1)")
	flags.DurationVar(&o.duration, "duration", 0, "end with the frame that completes this much time")
	flags.BoolVar(&o.asJSON, "json", false, "print each frame as a line of JSON")
	flags.BoolVar(&o.all, "all", false, "fold no thread and no wait")
	return cmd
}

func (o *topOptions) validate() (pids []uint32, err error) {
	switch {
	case o.interval < minInterval || o.interval > maxInterval:
		return nil, fmt.Errorf("--interval must be from 10ms to 1h, not %v", o.interval)
	case o.count < 0:
		return nil, fmt.Errorf("--count must be 0 or more, not %d", o.count)
	case o.duration != 0 && o.duration < minInterval:
		return nil, fmt.Errorf("--duration must be 10ms or more, not %v", o.duration)
	case len(o.pids) > probe.MaxPIDs:
		return nil, fmt.Errorf("--pid takes %d processes at most", probe.MaxPIDs)
	}
	for _, pid := range o.pids {
		if pid <= 0 || pid > math.MaxInt32 {
			return nil, fmt.Errorf("--pid must be a process id, not %d", pid)
		}
		pids = append(pids, uint32(pid))
	}
	return pids, nil
}

func (o *topOptions) onScreen(ctx context.Context, watch *top.Watch, terminal *os.File) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	screen, err := top.OpenScreen(os.Stdin, terminal, o.all, quit)
	if err != nil {
		return err
	}
	return errors.Join(o.frames(ctx, watch, screen.Show), screen.Close())
}

func (o *topOptions) printer(out io.Writer) func(*top.Frame) error {
	gap := ""
	return func(f *top.Frame) error {
		if o.asJSON {
			return f.WriteJSON(out)
		}
		_, err := io.WriteString(out, gap+f.Text(o.all))
		gap = "\n"
		return err
	}
}

func (o *topOptions) frames(ctx context.Context, watch *top.Watch, show func(*top.Frame) error) error {
	var covered time.Duration
	for n := 1; ; n++ {
		frame, err := watch.Next(ctx)
		if errors.Is(err, context.Canceled) {
			return nil
		} else if err != nil {
			return err
		}
		covered += frame.Interval
		if err := show(frame); err != nil || n == o.count || o.duration > 0 && covered >= o.duration || watch.Gone() {
			return err
		}
	}
}
