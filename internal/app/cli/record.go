package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/underspan/underspan/internal/app/launch"
	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/replay/capture"
	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

type recordFlags struct {
	capture.Options
	out                  string
	patterns             []string
	maxSizeMB, maxFileMB int64
}

func recordCommand() *cobra.Command {
	var f recordFlags
	cmd := &cobra.Command{
		Use:   "record --out FILE [flags] -- CMD [ARG...]",
		Short: "Run a program, and record all that it learns from the outside",
		Long: "Runs CMD and its descendants under ptrace, writes a recording for `replay`, and exits with CMD's status.\n" +
			"The recording holds CMD's environment, files and traffic: keep it as you would a secret.",
		Example: "  underspan record --out incident.rec -- python3 app.py",
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Command, f.Warn = args, func(text string) { cmd.PrintErrln("underspan:", text) }
			status, err := f.record()
			if errors.Is(err, capture.ErrNotStarted) {
				status = launch.StatusOfStart(err)
				cmd.PrintErrln("Error:", err)
			} else if err != nil {
				return err
			}
			cmd.SilenceErrors = true
			return exitStatus(status)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.out, "out", "", "write the recording to `FILE`")
	flags.StringArrayVar(&f.OmitPaths, "omit-path", nil, "leave out the bytes of files that fit `GLOB`; may be repeated")
	flags.IntSliceVar(&f.OmitPorts, "omit-port", nil, "leave out the traffic of `PORT`; may be repeated")
	flags.StringArrayVar(&f.patterns, "omit-pattern", nil, "blank what matches `REGEXP`, or its first group; may be repeated")
	flags.Int64Var(&f.maxSizeMB, "max-size", 1024, "stop recording after this many `MiB`, before compression")
	flags.Int64Var(&f.maxFileMB, "max-file", 256, "leave out files of over this many `MiB`")
	flags.BoolVar(&f.EmbedAll, "embed-all", false, "save the system's programs and libraries too, for a replay on a different system")
	flags.DurationVar(&f.Linger, "linger", 3*time.Second, "how long to wait, once CMD has ended, for replies that it gave up on")
	return cmd
}

func (f *recordFlags) check() (patterns []*regexp.Regexp, err error) {
	switch {
	case len(f.Command) == 0:
		return nil, errors.New("no program to record: give it after --, as in `record --out app.rec -- python3 app.py`")
	case f.out == "":
		return nil, errors.New("--out is needed, to say where the recording goes")
	case f.maxSizeMB < 1 || f.maxSizeMB > recording.MaxSize>>20 || f.maxFileMB < 0 || f.maxFileMB > recording.MaxSize>>20:
		return nil, fmt.Errorf("--max-size must be from 1, and --max-file from 0, to %d MiB", recording.MaxSize>>20)
	case f.Linger < 0:
		return nil, errors.New("--linger cannot be negative")
	}
	for _, port := range f.OmitPorts {
		if port < 1 || port > 65535 {
			return nil, fmt.Errorf("--omit-port must be from 1 to 65535, not %d", port)
		}
	}
	for _, text := range f.patterns {
		pattern, err := regexp.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("--omit-pattern: %w", err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, errors.Join(checkGlobs("--omit-path", f.OmitPaths), ptracer.Supported())
}

func checkGlobs(flag string, globs []string) error {
	for _, glob := range globs {
		if _, err := filepath.Match(glob, ""); err != nil || glob == "" {
			return fmt.Errorf("%s %q is not a glob", flag, glob)
		}
	}
	return nil
}

func (f *recordFlags) record() (status int, err error) {
	patterns, err := f.check()
	if err != nil {
		return 0, err
	}
	if _, err := exec.LookPath(f.Command[0]); err != nil { // check before --out overwrites an older recording
		return 0, fmt.Errorf("%w: %w", capture.ErrNotStarted, err)
	}
	file, err := access.CreateOutput(f.out)
	if err != nil {
		return 0, err
	}
	var sink recording.Sink = recording.NewWriter(file, f.maxSizeMB<<20)
	if len(patterns) > 0 {
		sink = recording.NewRedactor(sink, patterns)
	}
	f.MaxFile = f.maxFileMB << 20
	status, err = capture.Record(sink, f.Options)
	return status, errors.Join(err, file.Close())
}
