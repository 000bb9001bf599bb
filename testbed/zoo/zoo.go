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

// Command returns the command that runs the named incidents.
func Command(names ...string) []string {
	return append([]string{harness.Python(), harness.Path("testbed", "zoo", "incidents.py")}, names...)
}

// Zoo can run any incident, one at a time, in a network namespace of its own.
type Zoo struct {
	fixtures *Fixtures
	network  *fault.Network
}

// Open makes the fixtures of every incident. It needs root, FUSE, e2fsprogs, iproute2 and nftables.
func Open() (*Zoo, error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return nil, err
	}
	f := &Fixtures{Env: []string{"SCRATCH=" + dir, "REPOSITORY=" + harness.Path()}, dir: dir}
	f.undo = append(f.undo, func() error { return os.RemoveAll(dir) })
	z := &Zoo{fixtures: f}
	// PostgreSQL does not run as root, and must reach its data.
	err = errors.Join(os.Chmod(dir, 0o711), f.makeBasics(), f.makeTheRest())
	if err == nil {
		z.network, err = f.makeNetworks()
	}
	if err == nil {
		err = z.startOutsiders()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return z, nil
}

// startOutsiders starts the parent of the culprits that no collector watches.
func (z *Zoo) startOutsiders() error {
	f := z.fixtures
	private := filepath.Join(f.dir, "outside")
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	f.Env = append(f.Env, "OUTSIDE="+filepath.Join(private, "spawner"))
	p, err := harness.Start(f.Env, z.network.Command(Command("--outside")...)...)
	if err != nil {
		return err
	}
	f.undo = append(f.undo, p.Stop)
	return p.AwaitOutput("ready")
}

// Close removes all that Open made.
func (z *Zoo) Close() error { return z.fixtures.Close() }

// Environment is for a collector that is started by other means than Run. That collector and the incidents'
// [Command] must both get env, and be wrapped by wrap.
func (z *Zoo) Environment() (env []string, wrap func(command ...string) []string) {
	return slices.Clone(z.fixtures.Env), z.network.Command
}

// Options say how incidents are run.
type Options struct {
	// Rounds is how often each incident and its control run.
	Rounds int
	// Load runs unrelated work beside the incidents, of which the collector watches a part.
	Load bool
	// Config is a file for `underspan run --config`, or "".
	Config string
}

// Run returns the spans of the named incidents, from one `underspan run`.
func (z *Zoo) Run(o Options, names ...string) ([]explained.Span, error) {
	out := filepath.Join(z.fixtures.dir, "spans.jsonl")
	command := []string{harness.Underspan(), "run", "--out", out}
	if o.Config != "" {
		command = append(command, "--config", o.Config)
	}
	if o.Load {
		names = append([]string{"--load"}, names...)
	}
	env := append(slices.Clone(z.fixtures.Env), fmt.Sprint("ROUNDS=", o.Rounds))
	p, err := harness.Start(env, z.network.Command(slices.Concat(command, []string{"--"}, Command(names...))...)...)
	if err == nil {
		err = p.Wait()
	}
	if err != nil {
		return nil, err
	}
	return harness.ReadSpans(out)
}
