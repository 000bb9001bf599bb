package sender

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/host/proc"
)

// Owner asks the kernel who owns the client's socket. It returns nil for a client in another
// network namespace.
func (c Connection) Owner() (*join.Owner, error) {
	if c.Address.Port() == 0 || !c.Server.IsValid() {
		return nil, nil
	}
	owner, err := proc.OwnerOf(c.Address, c.Server)
	switch {
	case err == nil:
		return &join.Owner{User: owner.User, Cgroup: CgroupPath(owner.Cgroup)}, nil
	case !errors.Is(err, proc.ErrNoOwner):
		return nil, err
	case c.Address.Addr().IsLoopback() || c.Address.Addr() == c.Server.Addr():
		return &join.Owner{Gone: true}, nil
	default:
		return nil, nil
	}
}

const (
	knownCgroups = 1024
	// maxCgroups bounds one search.
	maxCgroups = 20_000
)

// cgroupPaths caches what CgroupPath has found. It is a fact about the node, and so the same for all callers.
var (
	cgroupPaths, _ = lru.New[uint64, string](knownCgroups)
	searching      sync.Mutex
)

// CgroupPath returns the path of the cgroup with an inode in the unified hierarchy. It is "" for the root,
// and for a group that is not mounted here. It searches, since opening a cgroup by its number
// would take CAP_DAC_READ_SEARCH.
func CgroupPath(inode uint64) string {
	if path, ok := cgroupPaths.Get(inode); ok || inode <= 1 {
		return path
	}
	searching.Lock()
	defer searching.Unlock()
	var found string
	for _, root := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var mount unix.Statfs_t
		if unix.Statfs(root, &mount) != nil || mount.Type != unix.CGROUP2_SUPER_MAGIC {
			continue
		}
		seen := 0
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return nil // groups come and go
			}
			if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Ino == inode {
				found = strings.TrimPrefix(path, root)
				return fs.SkipAll
			}
			seen++
			if seen >= maxCgroups {
				return fs.SkipAll
			}
			return nil
		})
	}
	cgroupPaths.Add(inode, found)
	return found
}
