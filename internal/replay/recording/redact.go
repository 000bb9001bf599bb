package recording

import (
	"bytes"
	"errors"
	"regexp"
)

// Filler stands for each byte that a pattern left out. Lengths stay as they
// were, so that the protocols around the bytes still parse.
const Filler = '*'

// MaxSecret is the length of the longest match that is sure to be found. A match may be split
// between two reads, so each stream's latest bytes are held back.
const MaxSecret = 64 << 10

// Redactor is a Sink that blanks what its patterns match: the first group of a pattern that has
// groups, or else the whole match.
type Redactor struct {
	next     Sink
	patterns []*regexp.Regexp
	held     map[flow]*heldRun
	// bytes is the size of all the held data.
	bytes int64
}

// flow is one direction of a stream, or a file.
type flow struct {
	stream int
	op     Op
	path   string
}

// heldRun is the records of a flow that are held back, with their original bytes joined.
type heldRun struct {
	records []Record
	pieces  []*[]byte
	joined  []byte
	program bool
}

// NewRedactor returns a Redactor that passes its records on to next.
func NewRedactor(next Sink, patterns []*regexp.Regexp) *Redactor {
	return &Redactor{next: next, patterns: patterns, held: map[flow]*heldRun{}}
}

// Write changes the record in place.
func (r *Redactor) Write(record Record) error {
	switch record := record.(type) {
	case *Header:
		record.Redacted = true
		record.Args, record.Env = r.texts(record.Args), r.texts(record.Env)
	case *Answer:
		r.blank(record.Data, bytes.Clone(record.Data))
	case *Event:
		if len(record.Data) > 0 {
			return r.hold(flow{stream: record.Stream, op: record.Op}, record, &record.Data)
		}
		// The end of a stream may have the time of its last bytes, and must not overtake them.
		if record.Op == Received && record.Errno == 0 {
			return errors.Join(r.release(flow{stream: record.Stream, op: Received}), r.next.Write(record))
		}
		if record.Op == Closed {
			return errors.Join(r.release(flow{stream: record.Stream, op: Sent}),
				r.release(flow{stream: record.Stream, op: Received}), r.next.Write(record))
		}
	case *File:
		key := flow{path: record.Path}
		if record.Offset == 0 {
			if err := r.release(key); err != nil {
				return err
			}
		}
		if len(record.Data) > 0 {
			return r.hold(key, record, &record.Data)
		}
	case *End:
		if err := r.releaseAll(); err != nil {
			return err
		}
	}
	return r.next.Write(record)
}

func (r *Redactor) texts(texts []string) (blanked []string) {
	for _, text := range texts {
		b := []byte(text)
		r.blank(b, []byte(text))
		blanked = append(blanked, string(b))
	}
	return blanked
}

func (r *Redactor) blank(into, original []byte) {
	for _, pattern := range r.patterns {
		for _, at := range pattern.FindAllSubmatchIndex(original, -1) {
			if len(at) > 2 {
				at = at[2:]
			}
			for i := at[0]; i < at[1]; i++ {
				into[i] = Filler
			}
		}
	}
}

func (r *Redactor) hold(key flow, record Record, data *[]byte) error {
	h := r.held[key]
	if h == nil {
		// Blanking machine code would change what it does.
		h = &heldRun{program: key.path != "" && bytes.HasPrefix(*data, []byte("\x7fELF"))}
		r.held[key] = h
	}
	h.records, h.pieces, h.joined = append(h.records, record), append(h.pieces, data), append(h.joined, *data...)
	r.bytes += int64(len(*data))
	// The held bytes reach the file's size cap. Later bytes will be dropped, so they cannot
	// complete a match.
	if w, ok := r.next.(*Writer); ok && w.size+r.bytes > w.limit {
		return r.releaseAll()
	}
	if len(h.joined) < 4*MaxSecret {
		return nil
	}
	return r.pass(h, MaxSecret)
}

func (r *Redactor) releaseAll() error {
	for key := range r.held {
		if err := r.release(key); err != nil {
			return err
		}
	}
	return nil
}

func (r *Redactor) release(key flow) error {
	h := r.held[key]
	if h == nil {
		return nil
	}
	delete(r.held, key)
	return r.pass(h, 0)
}

// pass blanks a run, and sends on its records, except those that hold its last keep bytes.
func (r *Redactor) pass(h *heldRun, keep int) error {
	var blanked []byte
	for _, piece := range h.pieces {
		blanked = append(blanked, *piece...)
	}
	if !h.program {
		r.blank(blanked, h.joined)
	}
	for _, piece := range h.pieces {
		blanked = blanked[copy(*piece, blanked):]
	}
	for len(h.records) > 0 && len(h.joined)-len(*h.pieces[0]) >= keep {
		h.joined = h.joined[len(*h.pieces[0]):]
		r.bytes -= int64(len(*h.pieces[0]))
		if err := r.next.Write(h.records[0]); err != nil {
			return err
		}
		h.records, h.pieces = h.records[1:], h.pieces[1:]
	}
	return nil
}
