package units

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDurations(t *testing.T) {
	for d, want := range map[time.Duration][5]string{
		0:                           {"0 ms", "0.0 ms", "0s", "0", "0 ms"},
		1234:                        {"0 ms", "0.0 ms", "1.23µs", "0", "0.01 ms"},
		260 * time.Microsecond:      {"0.26 ms", "0.3 ms", "260µs", "0.3", "0.26 ms"},
		4_081_200:                   {"4.1 ms", "4.1 ms", "4.08ms", "4.1", "4.09 ms"},
		451_600 * time.Microsecond:  {"452 ms", "451.6 ms", "452ms", "452", "452 ms"},
		1502 * time.Millisecond:     {"1.50 s", "1502.0 ms", "1.5s", "1502", "1502 ms"},
		125 * time.Second:           {"125.0 s", "125000.0 ms", "2m05s", "125000", "2m5s"},
		3*time.Hour + 4*time.Minute: {"184 min", "11040000.0 ms", "3h04m", "11040000", "3h4m0s"},
		50 * time.Hour:              {"3000 min", "180000000.0 ms", "2d02h", "180000000", "50h0m0s"},
	} {
		ms := Milliseconds(d)
		assert.Equal(t, want, [5]string{Readable(ms), FixedMs(ms), Compact(d), SummaryMs(d), Overrun(d)}, d)
	}
	assert.Equal(t, "-1.50 s", Readable(-1500))
}

func TestPlural(t *testing.T) {
	assert.Equal(t, "1 span", Plural(1, "span"))
	assert.Equal(t, "0 more threads", Plural(0, "more thread"))
	assert.Equal(t, "2,000 processes", Plural(2000, "process"))
}
