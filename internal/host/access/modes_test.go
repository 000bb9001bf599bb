package access

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestTheFirstClassThatFitsAUserDecides(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Chmod(path, 0o614))
	self := uint32(os.Geteuid())
	ours := groupsOf(self)
	assert.Equal(t, fs.FileMode(6), permitted(self, ours, path))
	assert.Equal(t, fs.FileMode(1), permitted(self+1, ours, path))
	assert.Equal(t, fs.FileMode(4), permitted(self+1, nil, path))
}

func TestAnACLsMaskIsNotTakenForTheGroupsRights(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	// The version, and then user::rw-, user:1:r--, group::---, mask::r--, other::---
	acl := []byte{2, 0, 0, 0, 1, 0, 6, 0, 0, 0, 0, 0, 2, 0, 4, 0, 1, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 16, 0, 4, 0, 0, 0, 0, 0, 32, 0, 0, 0, 0, 0, 0, 0}
	require.NoError(t, unix.Setxattr(path, "system.posix_acl_access", acl, 0))
	self := uint32(os.Geteuid())
	assert.Zero(t, permitted(self+2, groupsOf(self), path))
}

func TestALinkDoesNotLeadPastAClosedDirectory(t *testing.T) {
	open, err := os.MkdirTemp("/tmp", "underspan-")
	require.NoError(t, err)
	defer os.RemoveAll(open)
	closed, link := filepath.Join(open, "closed"), filepath.Join(open, "link")
	require.NoError(t, os.Mkdir(closed, 0o700))
	require.NoError(t, os.WriteFile(closed+"/file", nil, 0o600))
	require.NoError(t, os.Chmod(closed+"/file", 0o644))
	require.NoError(t, os.Symlink(closed+"/file", link))
	require.NoError(t, os.Chmod(open, 0o755))
	const stranger = 64002
	assert.False(t, MayRead(stranger, link))
	require.NoError(t, os.Chmod(closed, 0o711))
	assert.True(t, MayRead(stranger, link))
	assert.False(t, MayRead(stranger, closed+"/missing"))
}
