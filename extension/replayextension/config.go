package replayextension

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/underspan/underspan/internal/replay/service"
)

// Config is the extension's configuration.
type Config struct {
	// Programs are all that may be run, by the names that clients give.
	Programs map[string]Program `mapstructure:"programs"`
	// Store names a store extension. If it is left out, the collector must have exactly one.
	Store      *component.ID `mapstructure:"store"`
	MaxRunning int           `mapstructure:"max_running"`
	// Timeout is the longest that a replay may run, in real time and not the replay's own.
	Timeout time.Duration `mapstructure:"timeout"`

	_ struct{} // prevents unkeyed literals
}

// Program is a program that a replay may run. It gets a recording's traffic, and of the recording's
// environment and files only what is named here.
type Program struct {
	Command []string `mapstructure:"command"`
	// Directory is / by default, and User is nobody.
	Directory string            `mapstructure:"directory"`
	User      string            `mapstructure:"user"`
	Env       map[string]string `mapstructure:"env"`
	// RecordedEnv names the variables, and RecordedFiles has globs of the files, that are taken from the recording.
	RecordedEnv   []string `mapstructure:"recorded_env"`
	RecordedFiles []string `mapstructure:"recorded_files"`

	_ struct{}
}

const (
	maxRunning = 16
	nobody     = 65534
)

// Validate reports every key that is wrong.
func (c *Config) Validate() error {
	var errs []error
	if len(c.Programs) == 0 {
		errs = append(errs, errors.New("'programs' is empty, so nothing could be replayed"))
	}
	if c.MaxRunning < 1 || c.MaxRunning > maxRunning {
		errs = append(errs, fmt.Errorf("'max_running' must be from 1 to %d, not %d", maxRunning, c.MaxRunning))
	}
	if c.Timeout < time.Second {
		errs = append(errs, fmt.Errorf("'timeout' must be 1s or more, not %v", c.Timeout))
	}
	_, err := c.programs()
	return errors.Join(append(errs, err)...)
}

func (c *Config) programs() (map[string]service.Program, error) {
	all := map[string]service.Program{}
	for name, p := range c.Programs {
		resolved, err := p.resolve()
		if err != nil {
			return nil, fmt.Errorf("'programs::%s': %w", name, err)
		}
		all[name] = resolved
	}
	return all, nil
}

func (p Program) resolve() (r service.Program, err error) {
	r = service.Program{Command: p.Command, Directory: cmp.Or(p.Directory, "/"), UID: nobody, GID: nobody, RecordedEnv: p.RecordedEnv, RecordedFiles: p.RecordedFiles}
	if len(p.Command) == 0 || !filepath.IsAbs(p.Command[0]) || !filepath.IsAbs(r.Directory) {
		return r, errors.New("'command' must begin with a full path, and 'directory' must be one")
	}
	for _, glob := range p.RecordedFiles {
		if _, err := filepath.Match(glob, ""); err != nil || !filepath.IsAbs(glob) {
			return r, fmt.Errorf("'recorded_files' must be globs that begin with /, not %q", glob)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		r.Env = append(r.Env, name+"="+p.Env[name])
	}
	if p.User != "" {
		account, err := user.Lookup(p.User)
		if err != nil {
			return r, fmt.Errorf("'user': %w", err)
		}
		r.UID, _ = strconv.Atoi(account.Uid) // on Linux they are numbers
		r.GID, _ = strconv.Atoi(account.Gid)
	}
	return r, nil
}
