package recording

import (
	"encoding/binary"
	"fmt"
)

// codec reads or writes fields, so that each record lists its fields only once. Fields that an
// older writer lacked read as zero, and fields that a newer one added are passed over.
type codec struct {
	bytes   []byte
	reading bool
	broken  bool
}

// Marshal appends a record's bytes to a buffer.
func Marshal(buffer []byte, r Record) (Kind, []byte) {
	c := codec{bytes: buffer}
	kind := r.fields(&c)
	return kind, c.bytes
}

// Unmarshal is the inverse of Marshal. The record shares the bytes.
func Unmarshal(kind Kind, bytes []byte) (Record, error) {
	r := blank(kind)
	if r == nil {
		return nil, fmt.Errorf("%w: it has a record of the unknown kind %d", ErrCorrupt, kind)
	}
	c := codec{bytes: bytes, reading: true}
	r.fields(&c)
	if c.broken {
		return nil, fmt.Errorf("%w: a record of kind %d is malformed", ErrCorrupt, kind)
	}
	return r, nil
}

func number[T ~int | ~int64 | ~uint8 | ~uint32](c *codec, fields ...*T) {
	for _, field := range fields {
		if !c.reading {
			c.bytes = binary.AppendVarint(c.bytes, int64(*field))
		} else if value, n := binary.Varint(c.bytes); n > 0 {
			*field, c.bytes = T(value), c.bytes[n:]
		} else if len(c.bytes) > 0 {
			c.broken = true
		}
	}
}

// length visits a count of things that each take a byte or more.
func length(c *codec, n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.bytes)) {
		c.broken = true
		return 0
	}
	return n
}

func blob(c *codec, fields ...*[]byte) {
	for _, field := range fields {
		n := length(c, len(*field))
		if !c.reading {
			c.bytes = append(c.bytes, *field...)
		} else if n > 0 {
			*field, c.bytes = c.bytes[:n:n], c.bytes[n:]
		}
	}
}

func text(c *codec, fields ...*string) {
	for _, field := range fields {
		n := length(c, len(*field))
		if !c.reading {
			c.bytes = append(c.bytes, *field...)
		} else {
			*field, c.bytes = string(c.bytes[:n]), c.bytes[n:]
		}
	}
}

func flag(c *codec, fields ...*bool) {
	for _, field := range fields {
		n := 0
		if *field {
			n = 1
		}
		number(c, &n)
		if c.reading {
			*field = n != 0
		}
	}
}

func list[T any](c *codec, field *[]T, each func(*codec, ...*T)) {
	if n := length(c, len(*field)); c.reading && n > 0 {
		*field = make([]T, n)
	}
	for i := range *field {
		each(c, &(*field)[i])
	}
}
