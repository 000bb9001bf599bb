package elffile

import (
	"errors"
	"slices"
)

// The words of runtime.moduledata, which have kept their places since Go 1.16.
const (
	wordHeader, wordNames, wordNamesLength = 0, 1, 2
	wordPCTab                              = 10
	wordTable, wordTableLength             = 13, 14
	wordIndexLength                        = 17
	wordLowestPC, wordText                 = 20, 22
	// gofunc, from which the inlining trees are counted, is one of the words from here on. Which one varies by release.
	wordFirstTrees, moduleWords = 40, 44
)

// The table's first word, in Go 1.18 and from 1.20.
var goMagics = []uint32{0xfffffff0, 0xfffffff1}

func (o *Object) isGo() bool {
	return o.file.Section(".go.buildinfo") != nil || o.file.Section(".gopclntab") != nil
}

// GoFunctions reads the table that the runtime needs for tracebacks, and so survives
// stripping. Only the module's data says what its offsets count from: with cgo, that is
// not the start of .text. The list is by address. A program in another language has
// no such table, and that is no error.
func (o *Object) GoFunctions() ([]Function, error) {
	if !o.isGo() {
		return nil, nil
	}
	module, err := o.goModule()
	if err != nil {
		return nil, err
	}
	text, err := o.Read(module[wordNames], module[wordNamesLength])
	if err != nil {
		return nil, err
	}
	table, err := o.Read(module[wordTable], module[wordTableLength])
	if err != nil {
		return nil, err
	}
	// The table begins with pairs of a function's offset and its record's. The last only marks the end.
	count, names := module[wordIndexLength]-1, string(text)
	if count > maxFunctions || 8*count+4 > uint64(len(table)) || module[wordText]+uint64(le.Uint32(table)) != module[wordLowestPC] {
		return nil, errors.New("it does not agree with the module's data")
	}
	functions := make([]Function, 0, count)
	for i := range count {
		start, record, end := le.Uint32(table[8*i:]), uint64(le.Uint32(table[8*i+4:])), le.Uint32(table[8*i+8:])
		if record+8 > uint64(len(table)) || le.Uint32(table[record:]) != start || end < start {
			return nil, errors.New("its index does not agree with its records")
		}
		f := Function{Name: nameAt(names, uint64(le.Uint32(table[record+4:]))), Address: module[wordText] + uint64(start), Size: uint64(end - start), Go: true}
		if f.Name != "" && o.isCode(f.Address) {
			functions = append(functions, f)
		}
	}
	return functions, nil
}

func (o *Object) goModule() (module [moduleWords]uint64, err error) {
	for _, name := range []string{".go.module", ".noptrdata"} {
		data, err := o.relocated(o.file.Section(name))
		if err != nil {
			return module, err
		}
		for ; len(data) >= 8*moduleWords; data = data[8:] {
			// The names follow the table's short header.
			header := le.Uint64(data[8*wordHeader:])
			if gap := le.Uint64(data[8*wordNames:]) - header; gap < 64 || gap > 256 {
				continue
			}
			if magic, err := o.Read(header, 4); err == nil && slices.Contains(goMagics, le.Uint32(magic)) {
				for i := range module {
					module[i] = le.Uint64(data[8*i:])
				}
				return module, nil
			}
		}
	}
	return module, errors.New("none was found; it takes Go 1.18 or later")
}
