// Package cpubudget measures CPU time, and holds work to a share of it.
package cpubudget

import (
	"fmt"
	"strconv"
	"strings"
)

// Share is a part of a whole, which a configuration writes as a percentage.
type Share float64

// UnmarshalText reads a percentage.
func (s *Share) UnmarshalText(text []byte) error {
	number, ok := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !ok || err != nil {
		return fmt.Errorf("%q is not a percentage, such as 1%%", text)
	}
	*s = Share(percent / 100)
	return nil
}

// MarshalText writes a percentage.
func (s Share) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.6g%%", 100*float64(s)), nil }
