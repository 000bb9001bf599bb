package senderextension

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"

	"github.com/underspan/underspan/internal/host/access"
)

// PrivateFile is a file that has mode 0600 before any exporter starts.
type PrivateFile struct {
	Path string `mapstructure:"path"`
	// ParentMode, unless it is 0, is the mode of the directories that are made above the file.
	ParentMode fs.FileMode `mapstructure:"parent_mode"`

	_ struct{} // prevents unkeyed literals
}

// PrivateDirectory is a directory that has mode 0700 before any exporter starts.
type PrivateDirectory struct {
	Path       string      `mapstructure:"path"`
	ParentMode fs.FileMode `mapstructure:"parent_mode"`
	// Files has globs of the files in the directory that get mode 0600, so that they stay private when they are moved out.
	Files []string `mapstructure:"files"`
	// Link, if set, is a path in the directory above. It becomes a symbolic link to the file of the same name in Path.
	Link string `mapstructure:"link"`

	_ struct{}
}

const tightenEvery = time.Second

// protector makes what its configuration lists. Extensions start before exporters, and stop after them.
type protector struct {
	config     *Config
	stop       context.CancelFunc
	tightening sync.WaitGroup
}

func (p *protector) Start(context.Context, component.Host) error {
	var errs []error
	for _, file := range p.config.PrivateFiles {
		errs = append(errs, file.create())
	}
	for _, directory := range p.config.PrivateDirectories {
		errs = append(errs, directory.create())
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("keeping a file exporter's recordings from other users: %w", err)
	}
	if len(p.config.PrivateDirectories) > 0 {
		var ctx context.Context
		ctx, p.stop = context.WithCancel(context.Background())
		p.tightening.Go(func() { p.tightenUntil(ctx) })
	}
	return nil
}

func (p *protector) Shutdown(context.Context) error {
	if p.stop != nil {
		p.stop()
		p.tightening.Wait()
	}
	return nil
}

func (p *protector) tightenUntil(ctx context.Context) {
	for tick := time.Tick(tightenEvery); ctx.Err() == nil; {
		select {
		case <-tick:
		case <-ctx.Done():
		}
		for _, directory := range p.config.PrivateDirectories {
			directory.tighten()
		}
	}
}

func createParent(path string, mode fs.FileMode) error {
	if mode == 0 {
		return nil
	}
	return os.MkdirAll(filepath.Dir(path), mode)
}

func (f PrivateFile) create() error {
	if info, err := os.Stat(f.Path); err == nil && !info.Mode().IsRegular() {
		return nil // to open a pipe would wait for its reader, and to close it would end the reader's input
	}
	if err := createParent(f.Path, f.ParentMode); err != nil {
		return err
	}
	file, err := access.OpenPrivate(f.Path, os.O_CREATE)
	if err != nil {
		return err
	}
	return file.Close()
}

func (d PrivateDirectory) create() error {
	if err := errors.Join(createParent(d.Path, d.ParentMode), os.MkdirAll(d.Path, 0o700)); err != nil {
		return err
	}
	if info, err := os.Stat(d.Path); err != nil {
		return err
	} else if !access.IsOurs(info) || !access.IsPrivate(info) {
		return fmt.Errorf("%s must belong to the collector's user, and have mode 0700", d.Path)
	}
	if d.Link == "" {
		return nil
	}
	// What the exporter wrote at the link's place before is moved into the directory, and is continued there.
	inside := filepath.Join(d.Path, filepath.Base(d.Link))
	if old, err := os.Lstat(d.Link); err == nil && old.Mode().IsRegular() && access.IsOurs(old) {
		if _, err := os.Lstat(inside); errors.Is(err, fs.ErrNotExist) {
			_ = os.Rename(d.Link, inside) // after a failure the old file stays where it is, and gets nothing new
		}
	}
	_ = os.Symlink(filepath.Join(filepath.Base(d.Path), filepath.Base(d.Link)), d.Link) // the link exists already from the second start on
	return nil
}

// tighten gives the files mode 0600. It ignores errors: the directory protects the files, and rotation renames them meanwhile.
func (d PrivateDirectory) tighten() {
	for _, glob := range d.Files {
		names, _ := fs.Glob(os.DirFS(d.Path), glob)
		for _, name := range names {
			path := filepath.Join(d.Path, name)
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && !access.IsPrivate(info) {
				_ = os.Chmod(path, 0o600)
			}
		}
	}
}
