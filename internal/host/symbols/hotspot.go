package symbols

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"strings"
	"unicode"

	"github.com/underspan/underspan/internal/host/jvm"
	"github.com/underspan/underspan/internal/host/unwind"
)

// hotspot reads a JVM's own account of its code, by the tables that it exports for debuggers. A perf
// map is written only on request, has no frame sizes, and calls every interpreted method "Interpreter".
type hotspot struct {
	memory io.ReaderAt
	layout jvm.Tables
	// known is by the address of code, or of a method.
	known map[uint64]javaCode
}

type javaCode struct {
	name string
	rule unwind.Rule
	// frameComplete is the address from which the code's frame has been built.
	frameComplete uint64
}

const maxKnown = 1 << 15

// newHotspot takes the addresses of gHotSpotVMStructs and gHotSpotVMTypes. It returns nil if
// those tables lack a field that is needed.
func newHotspot(memory io.ReaderAt, fields, types uint64) *hotspot {
	h := &hotspot{memory, jvm.ReadTables(memory, fields, types), map[uint64]javaCode{}}
	// These have moved between releases.
	h.layout["nmethod::_method"] = cmp.Or(h.layout["nmethod::_method"], h.layout["CompiledMethod::_method"])
	h.layout["data"] = cmp.Or(h.layout["GrowableArray<int>::_data"], 8)
	for _, name := range []string{
		"AbstractInterpreter::_code", "StubQueue::_buffer_limit", "CodeCache::_heaps", "CodeHeap::_segmap", "CodeHeap::_log2_segment_size", "HeapBlock",
		"CodeBlob::_frame_size", "nmethod::_method", "Method::_constMethod", "ConstMethod::_name_index", "ConstantPool", "Klass::_name", "Symbol::_body",
	} {
		if h.layout[name] == 0 {
			return nil
		}
	}
	return h
}

// read gives zeros for what cannot be read.
func (h *hotspot) read(address uint64, size int) []byte {
	b := make([]byte, size)
	_, _ = h.memory.ReadAt(b, int64(address))
	return b
}

func (h *hotspot) word(address uint64) uint64 { return binary.LittleEndian.Uint64(h.read(address, 8)) }

func (h *hotspot) field(base uint64, name string) uint64 { return h.word(base + h.layout[name]) }

func (h *hotspot) text(address uint64) string {
	text, _, _ := bytes.Cut(h.read(address, 64), []byte{0})
	return string(text)
}

// symbol is "" for what is no name. The address may come from a frame that was only half built.
func (h *hotspot) symbol(address uint64) string {
	name := string(h.read(address+h.layout["Symbol::_body"], min(maxNameBytes, int(uint16(h.field(address, "Symbol::_length"))))))
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == ' ' || r == unicode.ReplacementChar }) {
		return ""
	}
	return name
}

func (h *hotspot) remember(address uint64, find func() javaCode) javaCode {
	code, known := h.known[address]
	if !known {
		code = find()
		if len(h.known) >= maxKnown {
			clear(h.known)
		}
		h.known[address] = code
	}
	return code
}

// method returns the name of the Method at an address, or "".
func (h *hotspot) method(address uint64) string {
	return h.remember(address|unwind.Method, func() javaCode {
		constant := h.field(address, "Method::_constMethod")
		pool := h.field(constant, "ConstMethod::_constants")
		class := h.symbol(h.field(h.field(pool, "ConstantPool::_pool_holder"), "Klass::_name"))
		name := h.symbol(h.word(pool + h.layout["ConstantPool"] + 8*uint64(uint16(h.field(constant, "ConstMethod::_name_index")))))
		if class == "" || name == "" {
			return javaCode{}
		}
		// A lambda's class ends in its address, which differs from run to run.
		class, _, _ = strings.Cut(class, "+0x")
		return javaCode{name: shorten(strings.ReplaceAll(class, "/", ".") + "." + name)}
	}).name
}

// code describes the code at an address. Its name is "" if the JVM knows no code there.
func (h *hotspot) code(address uint64) javaCode {
	return h.remember(address, func() javaCode {
		interpreter := h.field(0, "AbstractInterpreter::_code")
		if address-h.field(interpreter, "StubQueue::_stub_buffer") < uint64(uint32(h.field(interpreter, "StubQueue::_buffer_limit"))) {
			return javaCode{name: "Interpreter", rule: unwind.Interpreted}
		}
		blob := h.blob(address)
		if blob == 0 {
			return javaCode{}
		}
		code := javaCode{name: shorten(h.text(h.field(blob, "CodeBlob::_name"))), rule: unwind.Framed}
		if strings.HasSuffix(code.name, "nmethod") {
			code.name = h.method(h.field(blob, "nmethod::_method"))
		}
		if words := int32(h.field(blob, "CodeBlob::_frame_size")); words > 0 && words < 1<<16 {
			start := blob + uint64(uint32(h.field(blob, "CodeBlob::_code_offset")))
			if h.layout["CodeBlob::_code_begin"] != 0 {
				start = h.field(blob, "CodeBlob::_code_begin")
			}
			code.rule, code.frameComplete = unwind.Sized(8*words), start+uint64(max(0, int16(h.field(blob, "CodeBlob::_frame_complete_offset"))))
		}
		return code
	})
}

// blob finds the piece of code that holds an address, or 0. A heap has a byte for each of its
// segments, which says how far to go back towards the piece's first.
func (h *hotspot) blob(address uint64) uint64 {
	const maxHeaps, maxHops, free = 8, 256, 0xff
	heaps := h.field(0, "CodeCache::_heaps")
	for i := range min(maxHeaps, uint64(uint32(h.word(heaps)))) {
		heap := h.word(h.field(heaps, "data") + 8*i)
		memory := heap + h.layout["CodeHeap::_memory"]
		low := h.field(memory, "VirtualSpace::_low")
		if address < low || address >= h.field(memory, "VirtualSpace::_high") {
			continue
		}
		shift, segments := uint8(h.field(heap, "CodeHeap::_log2_segment_size")), h.field(heap+h.layout["CodeHeap::_segmap"], "VirtualSpace::_low")
		for segment, hops := (address-low)>>shift, 0; hops < maxHops; hops++ {
			back := h.read(segments+segment, 1)[0]
			if back == free {
				break
			} else if back == 0 {
				return low + segment<<shift + h.layout["HeapBlock"]
			}
			segment -= uint64(back)
		}
	}
	return 0
}
