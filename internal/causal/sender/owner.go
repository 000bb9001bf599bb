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

// maxOwners bounds the connections whose owners are remembered.
const maxOwners = 4096

// Owners remembers who owns the clients' sockets, which does not change while a connection lasts. It is safe for concurrent use.
type Owners struct {
	known *lru.Cache[Connection, *join.Owner]
}

// NewOwners returns an empty cache.
func NewOwners() Owners {
	known, _ := lru.New[Connection, *join.Owner](maxOwners) // only a size under 1 fails
	return Owners{known}
}

// Of is [Connection.Owner], but asks the kernel once for each connection. The caller must not change the result.
func (o Owners) Of(c Connection) (*join.Owner, error) {
	if owner, ok := o.known.Get(c); ok {
		return owner, nil
	}
	owner, err := c.Owner()
	if err == nil && c.accepted != nil && (owner == nil || !owner.Gone) {
		o.known.Add(c, owner)
	}
	return owner, err
}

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
