package explained

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBatchBytes bounds the size of one batch in a file.
const MaxBatchBytes = 256 << 20

// ErrCutShort says that a file ends inside a batch, as it may while it is still being written. The
// earlier batches were read.
var ErrCutShort = errors.New("the file ends in the middle of a batch")

// Read passes on each batch in a file of OTLP JSON: one to a line as the file
// exporter writes them, or indented. It takes UTF-8 and, with a byte order mark,
// UTF-16. Batches of metrics and logs are passed to visit empty. visitLogs, which may be
// nil, also gets the batches of logs, which may be kernel events.
func Read(r io.Reader, visit func(ptrace.Traces), visitLogs func(plog.Logs)) error {
	in := &lineCounter{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
	decoder := json.NewDecoder(in)
	var raw json.RawMessage
	for {
		in.allowance = MaxBatchBytes
		decoder.More() // passes over the white space before the batch
		line := in.lines + 1
		if rest, err := io.ReadAll(decoder.Buffered()); err == nil {
			line -= bytes.Count(bytes.TrimLeft(rest, " \t\r\n"), []byte{'\n'})
		}
		err := decoder.Decode(&raw)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("line %d: %w", line, ErrCutShort)
		case errors.As(err, new(*json.SyntaxError)):
			line += linesBeforeError(decoder.Buffered())
			return fmt.Errorf("line %d is not JSON (the file exporter's format must be json, with no compression): %w", line, err)
		case err != nil:
			return fmt.Errorf("line %d: %w", line, err)
		case raw[0] != '{':
			return fmt.Errorf("line %d is not an OTLP batch: expected an object with resourceSpans", line)
		}
		traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(raw)
		if err == nil && visitLogs != nil && traces.ResourceSpans().Len() == 0 {
			var logs plog.Logs
			if logs, err = new(plog.JSONUnmarshaler).UnmarshalLogs(raw); err == nil {
				visitLogs(logs)
			}
		}
		if err != nil {
			return fmt.Errorf("line %d is not an OTLP batch: %.200q", line, err.Error())
		}
		visit(traces)
	}
}

// linesBeforeError says how many lines into an indented batch its syntax error lies. It returns 0
// for a batch on one line: if that was cut short, the decoder fails only on the next line, which is
// not at fault.
func linesBeforeError(batch io.Reader) int {
	text, _ := io.ReadAll(batch) // the reader is in memory
	text = bytes.TrimLeft(text, " \t\r\n")
	first, _, _ := bytes.Cut(text, []byte{'\n'})
	var syntaxErr *json.SyntaxError
	if string(bytes.TrimSpace(first)) != "{" || !errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntaxErr) {
		return 0
	}
	return bytes.Count(text[:syntaxErr.Offset-1], []byte{'\n'})
}

type lineCounter struct {
	r                io.Reader
	lines, allowance int
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.allowance <= 0 {
		return 0, fmt.Errorf("a batch is over the limit of %d MiB", MaxBatchBytes>>20)
	}
	// Short reads limit how much the decoder buffers beyond the batch.
	n, err := c.r.Read(p[:min(len(p), 64<<10)])
	c.lines += bytes.Count(p[:n], []byte{'\n'})
	c.allowance -= n
	return n, err
}
