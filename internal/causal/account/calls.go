package account

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"
)

// CallCount is the number of syscalls that the span made.
func (a *Account) CallCount() int {
	var n float64
	for _, c := range a.Calls {
		n += c.Count
	}
	return int(math.Round(n))
}

// Costliest returns up to n calls, by their time. It reorders Calls.
func (a *Account) Costliest(n int) []Call {
	slices.SortStableFunc(a.Calls, func(x, y Call) int { return cmp.Compare(y.Time, x.Time) })
	a.Calls = slices.DeleteFunc(a.Calls, func(c Call) bool { return c.Time == 0 && c.Count == 0 })
	return a.Calls[:min(n, len(a.Calls))]
}

// Describe words a call as "read(fd 5) x12 3.402ms".
func (a *Account) Describe(c Call) string {
	b := append(make([]byte, 0, 64), a.table.Name(c.Syscall)...)
	if c.FD >= 0 {
		b = append(strconv.AppendInt(append(b, "(fd "...), int64(c.FD), 10), ')')
	}
	b = strconv.AppendInt(append(b, " x"...), max(1, int64(math.Round(c.Count))), 10)
	// Formatting a float takes several times as long.
	micros := int64(c.Time.Round(time.Microsecond) / time.Microsecond)
	b = strconv.AppendInt(append(b, ' '), micros/1000, 10)
	return string(append(b, '.', byte('0'+micros/100%10), byte('0'+micros/10%10), byte('0'+micros%10), 'm', 's'))
}
