// Package saved tests verdicts on saved evidence: the timeline and the spans of each incident and
// service of the zoo, as they once reached the causal processor. It needs no root and no live
// process, and gives the same result every time.
package saved

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Evidence is the batches that reached the processor: first the timeline's, then the applications'.
// Its file is one zstd frame of OTLP protobuf messages, each after its length in four big-endian bytes.
type Evidence []ptrace.Traces

// Load reads a file that [Evidence.Save] wrote.
func Load(path string) (Evidence, error) {
	compressed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, err := zstd.DecodeTo(nil, compressed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var e Evidence
	for len(data) > 0 {
		end := 4 + binary.BigEndian.Uint32(data)
		batch, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(data[4:end])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		e, data = append(e, batch), data[end:]
	}
	return e, nil
}

// Save writes the evidence to a file.
func (e Evidence) Save(path string) error {
	var data []byte
	for _, batch := range e {
		message, err := new(ptrace.ProtoMarshaler).MarshalTraces(batch)
		if err != nil {
			return err
		}
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(message))), message...)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, encoder.EncodeAll(data, nil), 0o644))
}
