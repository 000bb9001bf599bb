package ptracer

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

func TestEachRowHasWhatItsKindNeeds(t *testing.T) {
	for _, row := range table {
		for _, arg := range append([]Arg{row.FD, row.Path, row.FD2, row.Path2, row.Flags, row.Out, row.Address + 1, row.Offset, row.Timeout}, row.Asks...) {
			assert.LessOrEqual(t, arg, Arg(6), row.Name)
		}
		roles := slices.DeleteFunc([]Arg{row.FD, row.Path, row.FD2, row.Path2, row.Flags, row.Out, row.Address, row.Offset, row.Timeout}, func(a Arg) bool { return a == 0 })
		slices.Sort(roles)
		assert.Equal(t, slices.Compact(slices.Clone(roles)), roles, "%s gives an argument two roles", row.Name)
		assert.True(t, row.Size == 0 || row.Out != 0, row.Name)
		assert.True(t, row.Name == "" || table[numbers[row.Family]].Name == row.Family, "%s has a family that no fault can name", row.Name)
		switch row.Kind {
		case Open, Exec, Lookup, Change:
			assert.NotZero(t, row.Path, row.Name)
		case Read, Write, Sendfile, Seek, Ioctl, Close, List, Listen, Shutdown:
			assert.Equal(t, Arg(1), row.FD, row.Name)
		case Bind, Connect, Accept, SockName, PeerName, GetOption:
			assert.NotZero(t, row.Address, row.Name)
		case Poll, Select, Epoll, Sleep, Futex:
			assert.NotZero(t, row.Timeout, row.Name)
		case Unreplayable:
			assert.NotEmpty(t, row.Why, row.Name)
		default:
		}
	}
}

func TestSizesAndOffsetsAreTheKernels(t *testing.T) {
	for name, size := range map[string]uintptr{
		"uname": unsafe.Sizeof(unix.Utsname{}), "sysinfo": unsafe.Sizeof(unix.Sysinfo_t{}), "times": unsafe.Sizeof(unix.Tms{}),
		"getrusage": unsafe.Sizeof(unix.Rusage{}), "prlimit64": unsafe.Sizeof(unix.Rlimit{}), "newfstatat": unsafe.Sizeof(unix.Stat_t{}),
		"statx": unsafe.Sizeof(unix.Statx_t{}), "fstatfs": unsafe.Sizeof(unix.Statfs_t{}),
	} {
		assert.EqualValues(t, size, table[numbers[name]].Size, name)
	}
	var m unix.Msghdr
	assert.Equal(t, []uintptr{unsafe.Offsetof(m.Namelen), unsafe.Offsetof(m.Iov), unsafe.Offsetof(m.Control), unsafe.Offsetof(m.Controllen), unsafe.Sizeof(m)},
		[]uintptr{atNameLength, atVector, atControl, atControlLength, atSentLength})
}
