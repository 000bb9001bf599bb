package flight

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

var savedName = regexp.MustCompile(`^\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{16}\.rec$`)

// WriteTo adds the recording to a directory, whole or not at all, and removes all but the latest
// keep recordings there.
func (s *Saved) WriteTo(directory string, keep int) (path string, err error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(directory, ".draft-") // which only its owner can read
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(s.Data)
	if err = errors.Join(err, draft.Close()); err != nil {
		return "", err
	}
	path = filepath.Join(directory, time.Now().UTC().Format("20060102T150405.000Z")+"-"+s.About.Id+".rec")
	if err := os.Rename(draft.Name(), path); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(directory)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !savedName.MatchString(e.Name()) })
	for _, old := range entries[:max(0, len(entries)-keep)] {
		_ = os.Remove(filepath.Join(directory, old.Name())) // another save may have removed it
	}
	return path, err
}
