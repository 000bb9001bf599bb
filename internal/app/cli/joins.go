package cli

import (
	"maps"
	"slices"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/present/terminal"
)

// joins counts a running collector's spans, since it started, by how each was joined to a thread.
type joins struct {
	Spans    int64            `json:"spans"`
	ByMethod map[string]int64 `json:"by_join"`
	Advice   []cause.Advice   `json:"advice"`
}

func joinsOf(m ownMetrics) *joins {
	tally, j := cause.Tally{}, &joins{ByMethod: map[string]int64{}}
	for _, series := range m.series("otelcol_causal_spans", "_total") {
		method, n := labelOf(series, "join"), int64(series.GetCounter().GetValue())
		tally[cause.Outcome{Method: method, Reason: cause.Reason(labelOf(series, "unexplained"))}] += n
		j.ByMethod[method] += n
	}
	j.Spans, j.Advice = tally.Total(), tally.Advice()
	return j
}

func (j *joins) write(t *terminal.Text) {
	t.Line("\nThe running collector's causal processor has seen %d spans", j.Spans)
	for _, method := range slices.Sorted(maps.Keys(j.ByMethod)) {
		t.Line("  %5.1f%%   join=%s", 100*float64(j.ByMethod[method])/float64(max(1, j.Spans)), terminal.Plain(method))
	}
	for _, advice := range j.Advice {
		t.Line("  advice   %s (%d%%)", advice.Text, advice.Percent)
	}
}
