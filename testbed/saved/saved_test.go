package saved

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/processor/causalprocessor"
	"github.com/underspan/underspan/testbed/zoo"
)

// explain passes the evidence through a new causal processor. The clock stands still meanwhile,
// so that no time budget runs out on a busy machine.
func explain(t *testing.T, e Evidence, explainAll bool) []explained.Span {
	t.Helper()
	return explainWith(t, e, func(c *causalprocessor.Config) { c.ExplainAll = explainAll })
}

func explainWith(t *testing.T, e Evidence, configure func(*causalprocessor.Config)) (spans []explained.Span) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		factory, sink := causalprocessor.NewFactory(), new(consumertest.TracesSink)
		config := factory.CreateDefaultConfig().(*causalprocessor.Config)
		config.Timeline.TrustRemote = true
		configure(config)
		processor, err := factory.CreateTraces(t.Context(), processortest.NewNopSettings(factory.Type()), config, sink)
		require.NoError(t, err)
		require.NoError(t, processor.Start(t.Context(), componenttest.NewNopHost()))
		for _, batch := range e {
			sent := ptrace.NewTraces()
			batch.CopyTo(sent)
			require.NoError(t, processor.ConsumeTraces(t.Context(), sent))
		}
		require.NoError(t, processor.Shutdown(t.Context()))
		for _, batch := range sink.AllTraces() {
			spans = slices.AppendSeq(spans, explained.Spans(batch))
		}
	})
	return spans
}

// examine checks the verdicts on one file of evidence against their known answer, and against
// those that were last accepted. With -record, the evidence is new, and is kept if it is explained.
func examine(t *testing.T, name string, record func() Evidence, check func([]explained.Span)) {
	t.Helper()
	path := filepath.Join("testdata", name+".otlp.zst")
	var e Evidence
	if *recording {
		e = record()
	} else {
		t.Parallel()
		var err error
		e, err = Load(path)
		require.NoError(t, err, "-record saves the evidence of a new incident")
	}
	all := explain(t, e, true)
	check(all)
	if t.Failed() {
		return
	}
	if *recording {
		require.NoError(t, e.Save(path))
	}
	compareWithAccepted(t, name, all, explain(t, e, false))
}

func TestIncidents(t *testing.T) {
	for _, in := range zoo.Incidents {
		t.Run(in.Name, func(t *testing.T) {
			examine(t, filepath.Join("incidents", in.Name), func() Evidence { return recordIncident(t, in.Name) }, func(spans []explained.Span) {
				assert.NoError(t, in.Check(spans))
			})
		})
	}
}

var notAWord = regexp.MustCompile(`\W+`)

func fileOf(service zoo.Service) string {
	return notAWord.ReplaceAllString(strings.ToLower(service.Name), "_")
}

func TestServices(t *testing.T) {
	for _, service := range append(slices.Clone(zoo.Services), zoo.VirtualThreads) {
		name := fileOf(service)
		t.Run(name, func(t *testing.T) {
			examine(t, filepath.Join("services", name), func() Evidence { return recordService(t, service) }, func(spans []explained.Span) {
				score, err := zoo.ScoreOf(spans, faultsOf(spans))
				require.NoError(t, err)
				assert.GreaterOrEqual(t, 100*score.Right, 95*score.Total(), score.Describe())
				assert.LessOrEqual(t, 100*score.Wrong, score.Total(), score.Describe())
			})
		})
	}
}

func faultsOf(spans []explained.Span) map[pcommon.TraceID]zoo.Request {
	faults := map[pcommon.TraceID]zoo.Request{}
	for _, span := range spans {
		if fault := span.Text(faultKey); fault != "" {
			faults[span.TraceID()] = zoo.Request{Fault: fault, Lasts: time.Duration(span.Number(lastsKey))}
		}
	}
	return faults
}
