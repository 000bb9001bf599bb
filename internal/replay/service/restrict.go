package service

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// Program is what a replay may run, and what of a recording may reach it.
type Program struct {
	Command   []string
	Directory string
	UID, GID  int
	Env       []string
	// RecordedEnv names the variables that keep their recorded values, and RecordedFiles has
	// globs of the recorded files that are put back.
	RecordedEnv, RecordedFiles []string
}

// restrict rewrites a recording for a program. Whoever can write to the store can forge a
// recording, and its environment or its files could then run any code.
func (p *Program) restrict(file []byte) (io.Reader, error) {
	reader, err := recording.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	for writer := recording.NewWriter(&out, maxRecordingBytes); ; {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return &out, nil
		} else if err != nil {
			return nil, err
		}
		switch record := record.(type) {
		case *recording.Header:
			record.Env = append(slices.DeleteFunc(record.Env, func(entry string) bool {
				name, _, _ := strings.Cut(entry, "=")
				return !slices.Contains(p.RecordedEnv, name)
			}), p.Env...)
			record.Dir, record.UID, record.GID, record.Groups, record.StdinPath = p.Directory, p.UID, p.GID, nil, ""
		case *recording.File:
			if !p.takes(record) {
				continue
			}
		case *recording.Stream:
			if record.Role == recording.Pseudo { // a pseudo stream could stand in for any file
				record.Omitted = true
			}
		}
		if err := writer.Write(record); err != nil {
			return nil, err
		}
	}
}

// takes says whether a recorded file is put back. It allows no link and no set-id bit, which would
// reach beyond the globs.
func (p *Program) takes(f *recording.File) bool {
	plain := f.Mode&^0o777 == unix.S_IFREG && f.Path == filepath.Clean(f.Path)
	return plain && (f.Path == "/etc/hosts" || slices.ContainsFunc(p.RecordedFiles, func(glob string) bool { return ptracer.Matches(glob, f.Path) }))
}
