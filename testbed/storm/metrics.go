package storm

import (
	"errors"
	"net/http"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics are some of a collector's own.
type Metrics struct {
	Records, LostRecords, RefusedChunks int
	// Shed names the details that the governor leaves out.
	Shed []string
}

func readMetrics(address string) (m Metrics, err error) {
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		return m, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return m, err
	}
	counters := map[string]*int{
		"otelcol_ebpf_records": &m.Records, "otelcol_ebpf_lost_records": &m.LostRecords, "otelcol_causal_refused_chunks": &m.RefusedChunks,
	}
	for name, family := range families {
		for _, point := range family.GetMetric() {
			if counter := counters[strings.TrimSuffix(name, "_total")]; counter != nil {
				*counter += int(point.GetCounter().GetValue())
			}
			for _, label := range point.GetLabel() {
				if name == "otelcol_ebpf_shed" && label.GetName() == "detail" && point.GetGauge().GetValue() == 1 {
					m.Shed = append(m.Shed, label.GetValue())
				}
			}
		}
	}
	if m.Records == 0 {
		return m, errors.New("the collector's metrics count no record")
	}
	return m, nil
}
