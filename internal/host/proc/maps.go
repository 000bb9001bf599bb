package proc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

const maxMapsBytes = 64 << 20

// Mapping is a line of /proc/PID/maps. Start is below End.
type Mapping struct {
	Start, End uint64
	// Offset is where in its file the mapping begins. Device and Inode identify the file.
	Offset, Inode uint64
	Device        string
	// Name is a file's path, with " (deleted)" if it has been; the kernel's name for the
	// mapping, such as "[vdso]"; or "".
	Name                         string
	Writable, Executable, Shared bool
}

// Path is that of the mapped file, as the process sees it, or "" if no file is mapped.
func (m Mapping) Path() string {
	if !strings.HasPrefix(m.Name, "/") {
		return ""
	}
	return Undeleted(m.Name)
}

// Mappings calls visit with each mapping of a process or thread, by address, until visit returns false.
func Mappings(pid int, visit func(Mapping) bool) error {
	file, err := os.Open(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(io.LimitReader(file, maxMapsBytes))
	for lines.Scan() {
		if m, ok := parseMapping(lines.Text()); ok && !visit(m) {
			break
		}
	}
	return lines.Err()
}

// parseMapping reads a line such as
//
//	7f00-7fff r-xp 00026000 fe:00 1234      /opt/my app/libx.so
func parseMapping(line string) (m Mapping, ok bool) {
	ok = true
	field := func(end string) (text string) {
		text, line, _ = strings.Cut(line, end)
		return text
	}
	number := func(end string, base int) uint64 {
		n, err := strconv.ParseUint(field(end), base, 64)
		ok = ok && err == nil
		return n
	}
	m.Start, m.End = number("-", 16), number(" ", 16)
	mode := field(" ")
	m.Offset, m.Device, m.Inode = number(" ", 16), field(" "), number(" ", 10)
	if !ok || len(mode) != 4 || m.Start >= m.End {
		return Mapping{}, false
	}
	m.Name = strings.TrimLeft(line, " ")
	m.Writable, m.Executable, m.Shared = mode[1] == 'w', mode[2] == 'x', mode[3] == 's'
	return m, true
}
