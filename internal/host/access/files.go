package access

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
)

// OpenPrivate opens a file for writing, with more flags, and does not truncate it. Only its
// owner can read the file, even if it existed before. A pipe or a device keeps its mode.
func OpenPrivate(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && !IsPrivate(info) {
		if err = file.Chmod(0o600); err != nil {
			err = fmt.Errorf("other users could read the file: %w", err)
		}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// OpenOutput is OpenPrivate for a command's result, which it creates if need be. Under sudo, a file
// that is new or that the invoking user could read becomes that user's, if the user may write in its directory.
func OpenOutput(path string) (*os.File, error) {
	invoker, underSudo := SudoUser()
	before, missing := os.Stat(path)
	flags := os.O_CREATE
	if underSudo && missing == nil && Owner(before) == invoker {
		flags = 0 // in /tmp, fs.protected_regular refuses even root O_CREAT on another user's file
	}
	handOver := underSudo && (errors.Is(missing, fs.ErrNotExist) || MayRead(invoker, path))
	file, err := OpenPrivate(path, flags)
	if err == nil && handOver && mayReplace(invoker, file) {
		_ = file.Chown(int(invoker), -1) // on a file system that refuses, it stays root's
	}
	return file, err
}

// mayReplace reports whether a file is a regular file that we own, in a directory where a user may write.
// To own any other file, such as one in /etc, would give the user more than the result.
func mayReplace(uid uint32, file *os.File) bool {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || !IsOurs(info) || info.Sys().(*syscall.Stat_t).Nlink != 1 {
		return false
	}
	path, err := os.Readlink(proc.DescriptorPath(file))
	return err == nil && allows(uid, filepath.Dir(path), unix.W_OK|unix.X_OK)
}

// CreateOutput is OpenOutput, and empties the file.
func CreateOutput(path string) (*os.File, error) {
	file, err := OpenOutput(path)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(0); err != nil && !errors.Is(err, unix.EINVAL) { // a pipe or a device holds nothing old
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// WriteOutput writes a command's whole result to a file, as CreateOutput opens it.
func WriteOutput(path string, content []byte) error {
	file, err := CreateOutput(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
