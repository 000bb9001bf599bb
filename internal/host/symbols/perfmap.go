package symbols

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	// Of a larger map only the end is read. Later lines are about the code that is there now.
	maxMapBytes  = 32 << 20
	maxLineBytes = 4096
	// Entries are found by the pieces of memory that they touch.
	pieceBits, maxCompiledBytes = 12, 16 << 20
	tailBytes                   = 64
)

// perfMap is /tmp/perf-PID.map, in which a runtime names the code that it has written.
type perfMap struct {
	process  *Process
	lookedAt time.Time
	found    bool
	entries
}

// entries is what has been read of a perf map: its first read bytes, which ended in tail.
type entries struct {
	list   []compiled
	pieces map[uint64][]int32
	bytes  int
	read   int64
	tail   []byte
}

type compiled struct {
	start, size uint64
	name        string
}

func (m *perfMap) forget() { m.entries, m.lookedAt = entries{}, time.Time{} }

func (m *perfMap) names(address uint64) []string {
	m.refresh()
	return []string{m.find(address)}
}

const unnamedCompiled = "[jit]"

func (e *entries) find(address uint64) string {
	for _, i := range slices.Backward(e.pieces[address>>pieceBits]) {
		if c := &e.list[i]; address-c.start < c.size {
			return c.name
		}
	}
	return unnamedCompiled
}

// refresh reads what is new, once in a round.
func (m *perfMap) refresh() {
	p := m.process
	if p.space == nil || m.lookedAt.Equal(p.library.now) {
		return
	}
	m.lookedAt = p.library.now
	path := fmt.Sprintf("/tmp/perf-%d.map", p.ownPID)
	file, err := p.space.OpenInside(path)
	if errors.Is(err, os.ErrNotExist) {
		return
	} else if err == nil {
		err = errors.Join(m.readFile(file), file.Close())
	}
	if err != nil {
		p.library.warn(fmt.Errorf("%s of pid %d: %w", path, p.PID, err))
	}
}

func (m *perfMap) readFile(file *os.File) error {
	info, err := file.Stat()
	if err != nil || info.ModTime().Before(m.process.startedAt) {
		return err // an earlier process with that pid left it
	}
	// Anybody can write to /tmp.
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 && owner != m.process.user {
		return fmt.Errorf("it belongs to user %d, and the process to %d", owner, m.process.user)
	}
	m.found = true
	if info.Size() != m.read && m.process.library.isFarOverLimit() {
		return nil // a later round reads it
	}
	return m.update(file, info.Size(), min(maxMapBytes, m.process.library.limit/2))
}

// update reads the lines that have been added, or all if the file was written anew, as a JVM's is.
func (e *entries) update(file io.ReaderAt, size int64, limit int) (err error) {
	tail := make([]byte, len(e.tail))
	if _, err := file.ReadAt(tail, e.read-int64(len(tail))); err != nil || !bytes.Equal(tail, e.tail) {
		*e = entries{}
	}
	tooLarge := func() {
		*e, err = entries{read: e.read}, fmt.Errorf("its entries take over %d MiB, so the older ones are left out", limit>>20)
	}
	skipping := size-e.read > int64(limit)
	if skipping {
		e.read = size - int64(limit)
		tooLarge()
	}
	from := e.read
	lines := bufio.NewReaderSize(io.NewSectionReader(file, from, size-from), maxLineBytes)
	for work := 0; work < 8*limit; {
		line, failed := lines.ReadSlice('\n')
		if failed != nil && !errors.Is(failed, bufio.ErrBufferFull) {
			break // a line without its end is still being written
		}
		e.read += int64(len(line))
		if !skipping {
			work += e.add(line)
		}
		skipping = failed != nil
		if e.bytes > limit {
			tooLarge()
		}
	}
	e.tail = make([]byte, min(e.read, tailBytes))
	_, _ = file.ReadAt(e.tail, e.read-int64(len(e.tail))) // else the next update begins again
	return err
}

// V8 marks each tier's code of one function in its own way.
var tier = regexp.MustCompile(`^(JS|LazyCompile|Function):[~*^+']*`)

// add takes "START SIZE NAME", and returns the memory that this took.
func (e *entries) add(line []byte) (size int) {
	number := func() uint64 {
		var digits []byte
		digits, line, _ = bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		n, _ := strconv.ParseUint(string(bytes.TrimPrefix(digits, []byte("0x"))), 16, 63)
		return n
	}
	line = bytes.TrimPrefix(line, []byte("\ufeff"))
	c := compiled{start: number(), size: number()}
	c.name = shorten(string(bytes.TrimSpace(line[len(tier.Find(line)):])))
	if c.start == 0 || c.size == 0 || c.size > maxCompiledBytes || c.name == "" {
		return 0
	}
	if e.pieces == nil {
		e.pieces = map[uint64][]int32{}
	}
	size = 48 + len(c.name)
	for piece := c.start >> pieceBits; piece <= (c.start+c.size-1)>>pieceBits; piece++ {
		size += 8
		if e.pieces[piece] == nil {
			size += 56
		}
		e.pieces[piece] = append(e.pieces[piece], int32(len(e.list)))
	}
	e.list, e.bytes = append(e.list, c), e.bytes+size
	return size
}
