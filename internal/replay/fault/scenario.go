package fault

import (
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxScenario is the size of the largest scenario file.
const MaxScenario = 1 << 20

// ReadScenario reads faults, one to a line, as on the command line. The dashes
// may be left out, and a # that starts a word starts a comment.
func ReadScenario(in io.Reader) (faults []Fault, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxScenario+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxScenario {
		return nil, fmt.Errorf("it has over %d bytes", MaxScenario)
	}
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ", "\u00a0", " ").Replace(string(text))
	for n, line := range strings.Split(lines, "\n") {
		line, _, _ = strings.Cut(" "+line, " #")
		line = strings.Trim(line, " -")
		if line == "" {
			continue
		}
		end := strings.IndexAny(line+" ", " =:")
		action := Action(strings.ToLower(line[:end]))
		if amounts[action] == "" {
			return nil, fmt.Errorf("line %d: it must begin with fail, delay or timeout, not %q", n+1, line[:end])
		}
		f, err := Parse(action, strings.Trim(line[end:], ` =:'"`))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", n+1, err)
		}
		faults = append(faults, f)
	}
	if len(faults) == 0 {
		return nil, fmt.Errorf("it has no faults; a line reads like %q", "delay peer=127.0.0.1:5432,by=2s")
	}
	return faults, nil
}
