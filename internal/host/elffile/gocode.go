package elffile

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"sort"
)

// The fields of runtime._func and runtime.inlinedCall, since Go 1.20.
const (
	funcName, funcFrameSizes, funcTables, funcDatas, funcBytes = 4, 16, 28, 43, 44
	inlineTable, inlineData                                    = 2, 3
	callName, callParent, callBytes                            = 4, 8, 16
)

const maxInlined = 32

// GoCode answers for single addresses from Go's own tables, and reads little else of them.
type GoCode struct {
	o      *Object
	module [moduleWords]uint64
	// index is pairs of a function's offset and its record's. The last only marks the end.
	index []byte
	// trees is what the inlining trees are counted from, or 0 if that is not known.
	trees uint64
}

// GoCode is nil for a file with no Go in it.
func (o *Object) GoCode() (*GoCode, error) {
	if !o.isGo() {
		return nil, nil
	}
	module, err := o.goModule()
	if err != nil {
		return nil, err
	}
	g := &GoCode{o: o, module: module}
	if g.index, err = o.Read(module[wordTable], 8*min(module[wordIndexLength], maxFunctions)); err != nil {
		return nil, err
	}
	if le.Uint32(o.peek(module[wordHeader], 4)) != goMagics[0] {
		g.findTrees()
	}
	return g, nil
}

// Bytes is the memory that g holds.
func (g *GoCode) Bytes() int { return len(g.index) }

// findTrees sets g.trees. Go releases keep that address in different words of the module's
// data, so each word is tried on the first functions' trees.
func (g *GoCode) findTrees() {
	var roots []uint64
	for i := 0; i < min(len(g.index)/8-1, 512) && len(roots) < 8; i++ {
		if _, tree, ok := g.inlining(g.record(i)); ok {
			roots = append(roots, tree)
		}
	}
	for _, base := range g.module[wordFirstTrees:] {
		fits := len(roots) > 0
		for _, root := range roots {
			call := g.o.peek(base+root, callBytes)
			name := uint64(le.Uint32(call[callName:]))
			fits = fits && le.Uint32(call) < 256 && name > 0 && name < g.module[wordNamesLength] && g.o.peek(g.module[wordNames]+name-1, 1)[0] == 0
		}
		if fits {
			g.trees = base
			return
		}
	}
}

func (g *GoCode) start(i int) uint64 { return g.module[wordText] + uint64(le.Uint32(g.index[8*i:])) }

func (g *GoCode) record(i int) []byte {
	return g.o.peek(g.module[wordTable]+uint64(le.Uint32(g.index[8*i+4:])), 128)
}

// Holds reports whether an address is in Go's code.
func (g *GoCode) Holds(address uint64) bool {
	return g != nil && len(g.index) >= 16 && address >= g.start(0) && address < g.start(len(g.index)/8-1)
}

func (g *GoCode) function(address uint64) (record []byte, offset uint64) {
	i := max(0, sort.Search(len(g.index)/8, func(i int) bool { return g.start(i) > address })-1)
	return g.record(i), address - g.start(i)
}

func (g *GoCode) inlining(record []byte) (table uint32, tree uint64, ok bool) {
	tables := int(le.Uint32(record[funcTables:]))
	if tables <= inlineTable || tables > 16 || record[funcDatas] <= inlineData {
		return 0, 0, false
	}
	data := le.Uint32(record[funcBytes+4*(tables+inlineData):])
	return le.Uint32(record[funcBytes+4*inlineTable:]), uint64(data), data != ^uint32(0)
}

// value looks an offset up in one of Go's pc-value tables. It is -1 if the table has no value there.
func (g *GoCode) value(table uint32, offset uint64) int64 {
	from, err := g.o.Offset(g.module[wordPCTab] + uint64(table))
	if table == 0 || err != nil {
		return -1
	}
	steps, quantum := bufio.NewReaderSize(io.NewSectionReader(g.o.source, int64(from), 64<<10), 256), uint64(1)
	if g.o.Machine == elf.EM_AARCH64 {
		quantum = 4
	}
	for value, end := int64(-1), uint64(0); ; {
		change, err := binary.ReadVarint(steps)
		length, otherErr := binary.ReadUvarint(steps)
		if err != nil || otherErr != nil || change == 0 && end > 0 {
			return -1
		}
		value, end = value+change, end+quantum*length
		if offset < end {
			return value
		}
	}
}

// Frameless reports whether the function at an address has no frame there, so that the frame
// pointer is still its caller's. Holds must be true of the address.
func (g *GoCode) Frameless(address uint64) bool {
	record, offset := g.function(address)
	return g.value(le.Uint32(record[funcFrameSizes:]), offset) == 0
}

// Names lists the functions inlined at an address, the innermost first, and then the function
// that they are inlined in. Holds must be true of the address.
func (g *GoCode) Names(address uint64) (names []string) {
	record, offset := g.function(address)
	table, tree, ok := g.inlining(record)
	for ok && g.trees != 0 && len(names) < maxInlined {
		i := g.value(table, offset)
		if i < 0 {
			break
		}
		call := g.o.peek(g.trees+tree+callBytes*uint64(i), callBytes)
		names, offset = append(names, g.name(call[callName:])), uint64(le.Uint32(call[callParent:]))
	}
	return append(names, g.name(record[funcName:]))
}

func (g *GoCode) name(reference []byte) string {
	name, _, _ := bytes.Cut(g.o.peek(g.module[wordNames]+uint64(le.Uint32(reference)), 256), []byte{0})
	return string(name)
}
