package otelcontext

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func field(tag byte, parts ...[]byte) []byte {
	body := bytes.Join(parts, nil)
	return append([]byte{tag<<3 | 2, byte(len(body))}, body...)
}

func pair(key, value string) []byte {
	return append(field(1, []byte(key)), field(2, field(1, []byte(value)))...)
}

func memory(version uint32, publishedAt uint64, payload []byte) []byte {
	b := le.AppendUint32(le.AppendUint32([]byte(signature), version), uint32(len(payload)))
	return append(le.AppendUint64(le.AppendUint64(b, publishedAt), headerSize), payload...)
}

var sample = bytes.Join([][]byte{
	field(1, field(1, pair("service.name", "ledger")), field(1, pair("service.instance.id", "a1"))),
	field(2, pair("threadlocal.schema_version", "tls_v1")),
	field(3, []byte("a field of a later version")),
}, nil)

func TestAContextIsDecoded(t *testing.T) {
	payload, err := readPayload(bytes.NewReader(memory(version, 1, sample)), 0)
	require.NoError(t, err)
	instance, schema, err := decode(payload)
	require.NoError(t, err)
	assert.Equal(t, []string{"a1", "tls_v1"}, []string{instance, schema})
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	_, err := readPayload(bytes.NewReader(memory(version, 0, sample)), 0)
	assert.ErrorIs(t, err, ErrNone, "an update is in progress")
	_, err = readPayload(bytes.NewReader(memory(3, 1, sample)), 0)
	assert.ErrorContains(t, err, "version 3")
	_, _, err = decode(sample[:len(sample)-1])
	assert.Error(t, err)
	_, err = Read(os.Getpid())
	assert.ErrorIs(t, err, ErrNone)
}

func FuzzContext(f *testing.F) {
	f.Add(memory(version, 1, sample))
	f.Fuzz(func(t *testing.T, b []byte) {
		if payload, err := readPayload(bytes.NewReader(b), 0); err == nil {
			instance, _, _ := decode(payload)
			assert.LessOrEqual(t, len(instance), len(payload))
		}
	})
}

func FuzzModule(f *testing.F) {
	program, err := os.ReadFile("/bin/true")
	require.NoError(f, err)
	f.Add(program)
	f.Fuzz(func(t *testing.T, b []byte) {
		found, err := module{memory: bytes.NewReader(b), slotSize: 16}.variable(bytes.NewReader(b))
		assert.False(t, found != nil && err != nil)
	})
}
