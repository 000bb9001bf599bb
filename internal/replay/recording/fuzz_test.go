package recording

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzLoad gives any records, in any order, their checksums.
func FuzzLoad(f *testing.F) {
	var seed []byte
	for _, r := range sample() {
		kind, data := Marshal(nil, r)
		seed = append(binary.LittleEndian.AppendUint16(append(seed, byte(kind)), uint16(len(data))), data...)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, rest []byte) {
		var file bytes.Buffer
		for w := NewWriter(&file, MaxSize); len(rest) >= 3; {
			end := min(len(rest), 3+int(binary.LittleEndian.Uint16(rest[1:])))
			if r, err := Unmarshal(Kind(rest[0]), rest[3:end]); err == nil {
				_ = w.Write(r) // what it refuses is not in the file
			}
			rest = rest[end:]
		}
		if r, err := Read(&file); err == nil {
			require.NotEmpty(t, r.Args)
			r.Output("stdout")
		}
	})
}

type joined []byte

func (j *joined) Write(r Record) error {
	if event, ok := r.(*Event); ok {
		*j = append(*j, event.Data...)
	}
	return nil
}

// However a stream is cut into reads, the same bytes are left out.
func FuzzRedactor(f *testing.F) {
	f.Add([]byte("a key=12345; key="), uint8(3))
	pattern := regexp.MustCompile(`key=(\d+)?`)
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		stream = stream[:min(len(stream), MaxSecret)]
		var got joined
		r := NewRedactor(&got, []*regexp.Regexp{pattern})
		for piece := range slices.Chunk(bytes.Clone(stream), int(size)+1) {
			require.NoError(t, r.Write(&Event{Op: Received, Data: piece}))
		}
		require.NoError(t, r.Write(&End{}))
		require.Len(t, got, len(stream))
		require.NotRegexp(t, `key=\d`, string(got))
	})
}
