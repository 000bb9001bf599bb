package cli

import (
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/kernel/capacity"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/present/terminal"
)

// history says how far back a running collector can explain spans.
type history struct {
	Seconds         float64            `json:"seconds"`
	DetailedSeconds float64            `json:"detailed_seconds"`
	LimitMiB        int                `json:"limit_mib"`
	State           cause.HistoryState `json:"state"`
	Meaning         string             `json:"meaning"`
}

// historyOf returns nil for a collector that has no timeline, or whose release does not report it.
func historyOf(m ownMetrics) *history {
	held := m.series("otelcol_causal_timeline_held", "_seconds")
	if len(held) == 0 {
		return nil
	}
	seconds := func(series *dto.Metric) time.Duration {
		return time.Duration(series.GetGauge().GetValue() * float64(time.Second))
	}
	var h cause.History
	for _, series := range held {
		switch labelOf(series, "history") {
		case "detailed":
			h.Detailed = seconds(series)
		case "all":
			h.All = seconds(series)
		}
	}
	for _, series := range m.series("otelcol_causal_timeline_shortfall", "_seconds") {
		h.Shortfall = seconds(series)
	}
	for _, series := range m.series("otelcol_causal_timeline_max_age", "_seconds") {
		h.MaxAge = seconds(series)
	}
	found := &history{Seconds: h.All.Seconds(), DetailedSeconds: h.Detailed.Seconds(), State: h.State(), Meaning: h.Meaning()}
	for _, series := range m.series("otelcol_causal_memory_limit", "_bytes") {
		found.LimitMiB = int(series.GetGauge().GetValue()) >> 20
	}
	return found
}

func (h *history) write(t *terminal.Text) {
	t.Line("\nThe running collector holds %s of history, %s of it in full detail, under a limit of %d MiB",
		units.Readable(1000*h.Seconds), units.Readable(1000*h.DetailedSeconds), h.LimitMiB)
	if h.State == cause.HistoryShortOfMemory {
		t.Line("  advice   %s", h.Meaning)
	} else {
		t.Line("  ok       %s", h.Meaning)
	}
}

// defaultMemory is the memory.limit_mib that a collector would choose under doctor's own limits.
type defaultMemory struct {
	LimitMiB int    `json:"limit_mib"`
	SetBy    string `json:"set_by"`
	Problem  string `json:"problem,omitempty"`
}

func readDefaultMemory() (m defaultMemory) {
	node, err := capacity.Read()
	if err != nil {
		m.Problem = err.Error()
	}
	m.LimitMiB, m.SetBy = node.DefaultMemory()
	return m
}

func (m defaultMemory) write(t *terminal.Text) {
	t.Line("\nA collector started from here would take up to %d MiB by default, set by %s.", m.LimitMiB, m.SetBy)
	if m.Problem != "" {
		t.Line("That may not fit, since it could not %s", terminal.Plain(m.Problem))
	}
}
