package causalprocessor

import (
	"context"
	"strings"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/sender"
)

// claimedPrefix goes before each name of ours that an application has used.
const claimedPrefix = "claimed."

// vetted marks the spans that it passes on. A connector may bring them to causal again, still
// with the application's connection, and what looks like our work then is.
type vetted struct {
	consumer.Traces
	strict bool
}

type vettedKey struct{}

func (v vetted) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	if c := sender.Of(ctx); c.Address.IsValid() || c.Path != "" || v.strict { // any others are believed anyway
		ctx = context.WithValue(ctx, vettedKey{}, true)
	}
	return v.Traces.ConsumeTraces(ctx, traces)
}

func isVetted(ctx context.Context) bool { return ctx.Value(vettedKey{}) != nil }

func isOurScope(name string) bool { return name == attr.Scope || name == attr.ProbeScope }

// isOurs reports whether an attribute makes a span look explained. Others may begin
// alike, as the kernel.name of a notebook or a GPU does.
func isOurs(key string) bool {
	if len(key) < 8 || key[6] != '.' {
		return false
	}
	word, _, _ := strings.Cut(key[7:], ".")
	switch key[:6] {
	case "causal":
		switch word {
		case "join", "unexplained", "root_cause", "chain", "wait", "impact_ms", "baseline_ms", "excess_ms", "confidence",
			"culprit", "resource", "summary", "missing", "stack", "edge", "graph":
			return true
		}
	case "kernel":
		switch word {
		case "time", "syscall", "pid", "tid", "cause", "probe":
			return true
		}
	}
	return false
}

// disown renames what would pass for our work, so that nothing after us takes it for that.
func disown(resource ptrace.ResourceSpans) {
	for _, scope := range resource.ScopeSpans().All() {
		if name := scope.Scope().Name(); isOurScope(name) {
			scope.Scope().SetName(claimedPrefix + name)
		}
		for _, span := range scope.Spans().All() {
			if !looksExplained(span) {
				continue
			}
			// Putting the keys one by one would take the square of their number.
			renamed := make(map[string]any, span.Attributes().Len())
			for key, value := range span.Attributes().All() {
				if strings.HasPrefix(key, "causal.") || strings.HasPrefix(key, "kernel.") {
					key = claimedPrefix + key
				}
				renamed[key] = value.AsRaw()
			}
			_ = span.Attributes().FromRaw(renamed) // it takes whatever AsRaw gives
		}
	}
}

func looksExplained(span ptrace.Span) bool {
	for key := range span.Attributes().All() {
		if isOurs(key) {
			return true
		}
	}
	return false
}
