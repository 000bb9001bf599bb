// Package access says what a local user may do with a file, and makes files that only one user can read.
package access

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// MayRead reports whether the modes of a file, and of the directories above it, let a user read it.
// The user's groups are those of /etc/group. Where an ACL decides, only the owner is known to pass.
func MayRead(uid uint32, path string) bool { return allows(uid, path, unix.R_OK) }

func allows(uid uint32, path string, wanted fs.FileMode) bool {
	given, err := filepath.Abs(path)
	if err != nil {
		return false
	}
	resolved, err := filepath.EvalSymlinks(given)
	if err != nil {
		return false
	}
	groups := groupsOf(uid)
	for ; permitted(uid, groups, resolved)&wanted == wanted; resolved, wanted = filepath.Dir(resolved), unix.X_OK {
		if resolved == "/" {
			return true
		}
	}
	return false
}

// permitted returns the three bits of a file's mode that apply to a user.
func permitted(uid uint32, groups []string, path string) fs.FileMode {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	mode := info.Mode().Perm()
	switch {
	case Owner(info) == uid:
		return mode >> 6
	case hasACL(path):
		return 0
	case slices.Contains(groups, strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Gid))):
		return mode >> 3 & 7
	default:
		return mode & 7
	}
}

func hasACL(path string) bool {
	size, err := unix.Getxattr(path, "system.posix_acl_access", nil)
	return err == nil && size > 0
}

// groupsOf is empty for a user that /etc/passwd lacks.
func groupsOf(uid uint32) []string {
	account, err := user.LookupId(strconv.Itoa(int(uid)))
	if err != nil {
		return nil
	}
	groups, _ := account.GroupIds() // the primary group is listed even if /etc/group cannot be read
	return append(groups, account.Gid)
}

// Owner returns a file's user.
func Owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// IsOurs reports whether this process's user owns a file.
func IsOurs(info fs.FileInfo) bool { return int(Owner(info)) == os.Geteuid() }

// IsPrivate reports whether a file's mode gives nothing to anyone but its owner.
func IsPrivate(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 == 0 }

// SudoUser returns the user who had sudo run this process as root.
func SudoUser() (uid uint32, ok bool) {
	number, err := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	return uint32(number), err == nil && os.Geteuid() == 0
}
