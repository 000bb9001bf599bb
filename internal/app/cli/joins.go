package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/present/terminal"
)

const (
	metricsTimeout  = 3 * time.Second
	maxMetricsBytes = 16 << 20
)

// joins counts a running collector's spans, since it started, by how each was joined to a thread.
type joins struct {
	Spans    int64            `json:"spans"`
	ByMethod map[string]int64 `json:"by_join"`
	Advice   []cause.Advice   `json:"advice"`
}

func fetchJoins(ctx context.Context, url string) (*joins, error) {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.LimitReader(response.Body, maxMetricsBytes))
	if err != nil {
		return nil, fmt.Errorf("%s does not serve Prometheus metrics: %w", url, err)
	}
	tally, j := cause.Tally{}, &joins{ByMethod: map[string]int64{}}
	for name, family := range families {
		if strings.TrimSuffix(name, "_total") != "otelcol_causal_spans" {
			continue
		}
		for _, series := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			n := int64(series.GetCounter().GetValue())
			tally[cause.Outcome{Method: labels["join"], Reason: cause.Reason(labels["unexplained"])}] += n
			j.ByMethod[labels["join"]] += n
		}
	}
	j.Spans, j.Advice = tally.Total(), tally.Advice()
	return j, nil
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
