package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	metricsTimeout  = 3 * time.Second
	maxMetricsBytes = 16 << 20
)

// ownMetrics are the metrics that a running collector serves about itself, by name.
type ownMetrics map[string]*dto.MetricFamily

func fetchOwnMetrics(ctx context.Context, url string) (ownMetrics, error) {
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
	return families, nil
}

// series returns a metric's series. The collector's configuration decides whether its name has the suffix of its unit or type.
func (m ownMetrics) series(name, suffix string) []*dto.Metric {
	if family := m[name]; family != nil {
		return family.GetMetric()
	}
	return m[name+suffix].GetMetric()
}

func labelOf(series *dto.Metric, name string) string {
	for _, label := range series.GetLabel() {
		if label.GetName() == name {
			return label.GetValue()
		}
	}
	return ""
}
