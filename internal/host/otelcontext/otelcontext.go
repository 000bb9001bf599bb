// Package otelcontext reads what an SDK publishes for outside readers: the process
// context of OTEP 4719, and the place of the thread context of OTEP 4947.
package otelcontext

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/underspan/underspan/internal/host/proc"
)

const (
	signature  = "OTEL_CTX"
	version    = 2
	headerSize = 32
	maxPayload = 1 << 20
)

var le = binary.LittleEndian

// Context is what one process publishes.
type Context struct {
	// Instance is the process's service.instance.id, or "".
	Instance string
	// Thread is nil if the process publishes no thread context.
	Thread *Variable
}

// ErrNone is Read's answer for a process that publishes nothing.
var ErrNone = errors.New("no process context")

// Read returns a process's context. If only the thread context cannot be found,
// it returns the rest with the error.
func Read(pid int) (Context, error) {
	var mappings []proc.Mapping
	err := proc.Mappings(pid, func(m proc.Mapping) bool {
		if m.Name != "" {
			mappings = append(mappings, m)
		}
		return true
	})
	if err != nil {
		return Context{}, err
	}
	i := slices.IndexFunc(mappings, func(m proc.Mapping) bool {
		return slices.ContainsFunc([]string{"/memfd:", "[anon:", "[anon_shmem:"}, func(kind string) bool {
			return strings.HasPrefix(m.Name, kind+signature)
		})
	})
	if i < 0 {
		return Context{}, ErrNone
	}
	memory, err := proc.OpenMemory(pid)
	if err != nil {
		return Context{}, err
	}
	defer memory.Close()
	payload, err := readPayload(memory, int64(mappings[i].Start))
	if err != nil {
		return Context{}, err
	}
	instance, schema, err := decode(payload)
	c := Context{Instance: instance}
	if err == nil && (schema == "tls_v1" || schema == "tlsdesc_v1_dev") {
		c.Thread, err = findVariable(pid, mappings, memory)
	}
	return c, err
}

// readPayload returns ErrNone while the context is being updated. The publisher signals again when it is done.
func readPayload(memory io.ReaderAt, at int64) ([]byte, error) {
	var header, again [headerSize]byte
	if _, err := memory.ReadAt(header[:], at); err != nil {
		return nil, err
	}
	if string(header[:8]) != signature || le.Uint64(header[16:]) == 0 {
		return nil, ErrNone
	}
	size := le.Uint32(header[12:])
	if got := le.Uint32(header[8:]); got != version || size > maxPayload {
		return nil, fmt.Errorf("the process context has version %d and %d bytes; version %d is read, up to %d bytes", got, size, version, maxPayload)
	}
	payload := make([]byte, size)
	_, err := memory.ReadAt(payload, int64(le.Uint64(header[24:])))
	if _, againErr := memory.ReadAt(again[:], at); againErr != nil || again != header {
		return nil, ErrNone
	}
	return payload, err
}

// decode reads a ProcessContext message: a Resource in field 1, and KeyValues in
// field 2.
func decode(payload []byte) (instance, schema string, err error) {
	var own resource.Resource
	for len(payload) > 0 {
		field, kind, n := protowire.ConsumeField(payload)
		if n < 0 {
			return "", "", fmt.Errorf("the process context: %w", protowire.ParseError(n))
		}
		if _, _, tag := protowire.ConsumeTag(payload); kind == protowire.BytesType {
			message, _ := protowire.ConsumeBytes(payload[tag:])
			var extra common.KeyValue
			switch field {
			case 1:
				err = proto.Unmarshal(message, &own)
			case 2:
				err = proto.Unmarshal(message, &extra)
				if extra.GetKey() == "threadlocal.schema_version" {
					schema = extra.GetValue().GetStringValue()
				}
			default:
			}
			if err != nil {
				return "", "", fmt.Errorf("the process context: %w", err)
			}
		}
		payload = payload[n:]
	}
	for _, attribute := range own.GetAttributes() {
		if attribute.GetKey() == "service.instance.id" {
			instance = attribute.GetValue().GetStringValue()
		}
	}
	return instance, schema, nil
}
