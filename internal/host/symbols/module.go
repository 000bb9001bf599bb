package symbols

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/host/elffile"
	"github.com/underspan/underspan/internal/host/unwind"
)

const (
	maxNameBytes = 256
	// A function whose symbol has no size is taken to reach this far at most.
	maxUnsizedBytes = 4096
)

// module is an executable or a library.
type module struct {
	library     *Library
	path        string
	file, debug *os.File
	used        time.Time
	// notELF is set for a file in another format, such as a .NET assembly.
	notELF bool
	tables
}

// tables is what has been read of a file.
type tables struct {
	object    *elffile.Object
	golang    *elffile.GoCode
	rules     *unwind.Table
	functions []elffile.Function
	listed    bool
	named     map[uint64][]string
	size      int
}

func (m *module) bytes() int {
	if m.rules == nil {
		return m.size
	}
	return m.size + m.rules.Bytes()
}

func (m *module) forget() { m.tables = tables{} }

func (m *module) close() {
	_, _ = m.file.Close(), m.debug.Close() // only read, or nil
	m.file, m.debug, m.tables = nil, nil, tables{}
}

// open reports whether the file can be read.
func (m *module) open() bool {
	m.used = m.library.now
	if m.object != nil || m.file == nil || m.notELF {
		return m.object != nil
	}
	o, err := elffile.Open(m.file)
	m.notELF = err != nil
	if m.notELF {
		return false
	}
	m.object, m.named = o, map[uint64][]string{}
	if m.golang, err = o.GoCode(); err != nil {
		m.library.warn(fmt.Errorf("%q: its Go function table: %w", m.path, err))
	} else if m.golang != nil {
		m.size += m.golang.Bytes()
		if m.library.isFarOverLimit() {
			m.library.trim(m)
		}
	}
	return true
}

func (m *module) rule(address uint64, leaf bool) unwind.Rule {
	if !m.golang.Holds(address) {
		if m.rules == nil {
			m.rules = unwind.NewTable(m.object)
		}
		return m.rules.Rule(address)
	} else if leaf && m.golang.Frameless(address) {
		return unwind.Frameless
	}
	return unwind.Framed
}

func (m *module) names(address uint64) []string {
	if !m.open() {
		return []string{unnamed(m.path)}
	}
	names, known := m.named[address]
	if known {
		return names
	}
	if m.golang.Holds(address) {
		names = m.golang.Names(address)
	} else {
		names = []string{m.function(address)}
	}
	for i, name := range names {
		names[i] = cmp.Or(shorten(name), unnamed(m.path))
		m.size += 64 + len(names[i])
	}
	m.named[address] = names
	return names
}

func unnamed(path string) string { return "[" + shorten(filepath.Base(path)) + "]" }

// shorten bounds a name and makes it valid UTF-8. It returns a copy, so that the table that
// the name was cut from can be freed.
func shorten(name string) string {
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "?"))
}

func (m *module) function(address uint64) string {
	if !m.listed {
		if err := m.list(); err != nil {
			m.library.warn(fmt.Errorf("the functions of %q go unnamed: %w", m.path, err))
		}
		m.listed = true
		m.library.trim(m)
	}
	end := sort.Search(len(m.functions), func(i int) bool { return m.functions[i].Address > address })
	best := ""
	for _, f := range slices.Backward(m.functions[:end]) {
		if f.Address != m.functions[end-1].Address {
			break
		} else if address-f.Address < cmp.Or(f.Size, maxUnsizedBytes) && (best == "" || isPlainer(f.Name, best)) {
			best = f.Name
		}
	}
	return elffile.Demangled(best, 8)
}

// isPlainer prefers write to __GI___libc_write.
func isPlainer(a, b string) bool {
	hidden := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	return cmp.Or(hidden(a)-hidden(b), len(a)-len(b)) <= 0
}

func (m *module) list() error {
	// An elffile.Object bounds the bytes read over its life, and a module may be listed many
	// times, so the file is opened anew.
	o, err := elffile.Open(m.file)
	if err != nil {
		return err
	}
	var debug *elffile.Object
	size := o.SymbolBytes()
	if m.debug != nil {
		if debug, err = elffile.Open(m.debug); err != nil {
			return err
		}
		size += debug.SymbolBytes()
	}
	if size > uint64(m.library.limit) {
		return fmt.Errorf("their symbols take %d MiB, and there is room for %d", size>>20, m.library.limit>>20)
	}
	m.functions, err = o.Functions(debug)
	m.size += int(size) + 24*len(m.functions)
	return err
}
