// Package zoo is the incident zoo: real programs with real faults and known
// answers, each beside a healthy control that must not get the same verdict.
//
// The incidents are in families/, and their answers in answers.go.
package zoo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Command runs the named incidents.
func Command(names ...string) []string {
	return append([]string{harness.Python(), harness.Path("testbed", "zoo", "incidents.py")}, names...)
}

// Zoo can run any incident, one at a time, in a network namespace of its own.
type Zoo struct {
	grounds *Grounds
	network *fault.Network
}

// Open needs root, FUSE, e2fsprogs, iproute2 and nftables.
func Open() (*Zoo, error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return nil, err
	}
	g := &Grounds{Env: []string{"SCRATCH=" + dir, "REPOSITORY=" + harness.Path()}, dir: dir}
	g.undo = append(g.undo, func() error { return os.RemoveAll(dir) })
	z := &Zoo{grounds: g}
	// PostgreSQL does not run as root, and must reach its data.
	if err = errors.Join(os.Chmod(dir, 0o711), g.layBasics(), g.layTheRest()); err == nil {
		z.network, err = g.layNetworks()
	}
	if err == nil {
		err = z.startOutsiders()
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return z, nil
}

// startOutsiders starts the parent of the culprits that no collector watches.
func (z *Zoo) startOutsiders() error {
	g := z.grounds
	private := filepath.Join(g.dir, "outside")
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	g.Env = append(g.Env, "OUTSIDE="+filepath.Join(private, "troupe"))
	p, err := harness.Start(g.Env, z.network.Command(Command("--outside")...)...)
	if err != nil {
		return err
	}
	g.undo = append(g.undo, p.Stop)
	return p.AwaitOutput("ready")
}

// Close takes the zoo apart.
func (z *Zoo) Close() error { return z.grounds.Close() }

// Stage is for a collector that is started by other means than Run. It and the incidents' Command
// need this environment, and this wrapper.
func (z *Zoo) Stage() (env []string, wrap func(command ...string) []string) {
	return slices.Clone(z.grounds.Env), z.network.Command
}

// Options say how incidents are run.
type Options struct {
	// Rounds is how often each runs, and its control.
	Rounds int
	// Load puts unrelated work beside them, some of it watched.
	Load bool
	// Config is a file for `underspan run --config`, or "".
	Config string
}

// Run returns the spans of the named incidents, from one `underspan run`.
func (z *Zoo) Run(o Options, names ...string) ([]explained.Span, error) {
	out := filepath.Join(z.grounds.dir, "spans.jsonl")
	command := []string{harness.Underspan(), "run", "--out", out}
	if o.Config != "" {
		command = append(command, "--config", o.Config)
	}
	if o.Load {
		names = append([]string{"--load"}, names...)
	}
	env := append(slices.Clone(z.grounds.Env), fmt.Sprint("ROUNDS=", o.Rounds))
	p, err := harness.Start(env, z.network.Command(slices.Concat(command, []string{"--"}, Command(names...))...)...)
	if err == nil {
		err = p.Wait()
	}
	if err != nil {
		return nil, err
	}
	return harness.ReadSpans(out)
}
