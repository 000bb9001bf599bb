package kernelstoreexporter

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/extension/extensiontest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/exporter/kernelstoreexporter/internal/metadata"
	"github.com/underspan/underspan/extension/storeextension"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
	"github.com/underspan/underspan/internal/storage/storehost"
)

type host map[component.ID]component.Component

func (h host) GetExtensions() map[component.ID]component.Component { return h }

func (h host) holder() storehost.Holder { return h[component.MustNewID("store")].(storehost.Holder) }

func newHost(t *testing.T) host { return hostIn(t, t.TempDir()) }

func hostIn(t testing.TB, directory string) host {
	factory := storeextension.NewFactory()
	config := factory.CreateDefaultConfig().(*storeextension.Config)
	config.Directory = directory
	extension, err := factory.Create(t.Context(), extensiontest.NewNopSettings(factory.Type()), config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, extension.Shutdown(context.Background())) })
	return host{component.MustNewID("store"): extension}
}

func create(t testing.TB, keys map[string]any) (exporter.Traces, *observer.ObservedLogs) {
	config, settings := NewFactory().CreateDefaultConfig(), exportertest.NewNopSettings(metadata.Type)
	require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(config))
	core, logged := observer.New(zap.InfoLevel)
	settings.Logger = zap.New(core)
	e, err := NewFactory().CreateTraces(t.Context(), settings, config)
	require.NoError(t, err)
	return e, logged
}

func stored(t *testing.T, h host) (ledgers []string) {
	spans, err := h.holder().Store().Spans(t.Context(), store.SpanFilter{Window: store.Always}, store.Page{Limit: 1000})
	require.NoError(t, err)
	for _, s := range spans {
		ledgers = append(ledgers, s.Business.GetId())
	}
	return ledgers
}

func TestShortSpansAreKeptOnlyWithAVerdictOrAsBusinessEvents(t *testing.T) {
	sample := st.NewSample()
	for n, r := range []struct {
		duration  time.Duration
		cause     string
		inherited bool
	}{{time.Millisecond, "", true}, {time.Millisecond, "sleep", true}, {time.Millisecond, "", false}, {time.Second, "", true}} {
		request := st.Usual(n, time.Now())
		request.Duration, request.Cause = r.duration, r.cause
		sample.Add(request)
		if r.inherited {
			sample.Traces.ResourceSpans().At(n).ScopeSpans().At(0).Spans().At(0).Attributes().PutBool(domain.AttrInherited, true)
		}
	}
	sample.Traces.MarkReadOnly()
	for above, want := range map[string][]string{"5ms": {"1", "2", "3"}, "0s": {"0", "1", "2", "3"}} {
		h := newHost(t)
		e, _ := create(t, map[string]any{"keep_above": above})
		require.NoError(t, e.Start(t.Context(), h))
		require.NoError(t, e.ConsumeTraces(t.Context(), sample.Traces))
		require.NoError(t, e.Shutdown(t.Context()))
		assert.ElementsMatch(t, want, stored(t, h))
	}
}

func TestAStoreThatIsDownFailsNoSpanAndIsTriedAgain(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "in the way")
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	h := hostIn(t, obstacle)
	e, logged := create(t, map[string]any{
		"sending_queue::queue_size": 20_000, "sending_queue::batch::min_size": 1, "retry_on_failure::initial_interval": "10ms", "retry_on_failure::max_interval": "10ms",
	})
	require.NoError(t, e.Start(t.Context(), h))
	watch, err := h.holder().Feed().Watch(func(*pb.Span) bool { return true })
	require.NoError(t, err)
	for n := range 100 {
		require.NoError(t, e.ConsumeTraces(t.Context(), st.NewSample(st.Usual(n, time.Now())).Traces))
	}
	live, _ := watch.Take()
	assert.Len(t, live, 100)
	assert.Equal(t, 1, logged.FilterMessageSnippet("The queue took no more").Len())
	require.Eventually(t, func() bool { return logged.FilterMessageSnippet("Will retry").Len() > 0 }, time.Minute, time.Millisecond)

	require.NoError(t, os.Remove(obstacle))
	require.Eventually(t, func() bool { return len(stored(t, h)) >= 10 }, time.Minute, 10*time.Millisecond)
	require.NoError(t, e.Shutdown(t.Context()))
}

func TestAMissingStoreIsNamedAtStart(t *testing.T) {
	two := newHost(t)
	two[component.MustNewIDWithName("store", "other")] = two[component.MustNewID("store")]
	for _, c := range []struct {
		keys map[string]any
		host component.Host
		want string
	}{{nil, componenttest.NewNopHost(), "add the extension `store`"}, {map[string]any{"store": "store/typo"}, two, "store/typo"}, {nil, two, "several stores"}} {
		e, _ := create(t, c.keys)
		assert.ErrorContains(t, e.Start(t.Context(), c.host), c.want)
	}
}

// silent is a store whose writes never end by themselves.
type silent struct {
	component.Component
	storehost.Holder
}

type storeless struct{ store.Store }

func (silent) Store() store.Store { return storeless{} }

func (storeless) Write(ctx context.Context, _ *rows.Batch) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAShutdownGivesUpOnAStoreThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, logged := create(t, map[string]any{"timeout": "0s", "sending_queue::batch::min_size": 1})
		require.NoError(t, e.Start(t.Context(), host{component.MustNewID("store"): silent{Holder: newHost(t).holder()}}))
		for n := range 5 {
			require.NoError(t, e.ConsumeTraces(t.Context(), st.NewSample(st.Usual(n, time.Now())).Traces))
		}
		require.NoError(t, e.Shutdown(t.Context()))
		assert.Positive(t, logged.FilterMessageSnippet("Dropping data").Len())
	})
}
