package causalprocessor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"

	"github.com/underspan/underspan/internal/causal/delivery"
)

// Delivery says how explained spans are passed on. The pipeline converter fills in all but
// RequestBytes, from the exporters' settings.
type Delivery struct {
	// RequestBytes is a size of OTLP protobuf that the back ends are sure to take.
	RequestBytes int `mapstructure:"request_bytes"`
	// Measure is what the back ends' limits apply to.
	Measure delivery.Measure `mapstructure:"measure"`
	// Role is the processor's part in its pipeline.
	Role delivery.Role `mapstructure:"role"`
	// Counters and Exporters name the processors, in the role branch, that lead to the pipeline's
	// connectors that count spans, and to the rest of its exporters.
	Counters  component.ID `mapstructure:"counters,omitempty"`
	Exporters component.ID `mapstructure:"exporters,omitempty"`

	_ struct{}
}

func defaultDelivery() Delivery {
	return Delivery{RequestBytes: delivery.RequestBytes, Measure: delivery.Encoded, Role: delivery.Both}
}

// Validate reports every key that is wrong.
func (d *Delivery) Validate() error {
	var errs []error
	if d.RequestBytes < delivery.MinRequestBytes || d.RequestBytes > delivery.NoLimit.Bytes {
		errs = append(errs, fmt.Errorf("'request_bytes' must be from %d to %d, not %d", delivery.MinRequestBytes, delivery.NoLimit.Bytes, d.RequestBytes))
	}
	if !slices.Contains(delivery.Measures, d.Measure) {
		errs = append(errs, fmt.Errorf("'measure' must be one of %v, not %q", delivery.Measures, d.Measure))
	}
	if all := []delivery.Role{delivery.Both, delivery.Explain, delivery.Deliver, delivery.Branch}; !slices.Contains(all, d.Role) {
		errs = append(errs, fmt.Errorf("'role' must be one of %v, not %q", all, d.Role))
	}
	if none := (component.ID{}); d.Counters == none && d.Exporters != none || d.Counters != none && d.Role != delivery.Deliver {
		errs = append(errs, errors.New("'exporters' needs 'counters', which needs the role deliver"))
	}
	return errors.Join(errs...)
}

// create makes the processor in any of its roles.
//
// A processor has one next consumer, which feeds all its pipeline's exporters alike. To give some
// of them other spans, with no connector that a distribution might lack, a deliverer borrows the next
// consumers of two branch pipelines that list those exporters again. Since its own pipeline
// still lists all the exporters, they start before it and stop after it.
func (f *factory) create(ctx context.Context, settings processor.Settings, config component.Config, next consumer.Traces) (processor.Traces, error) {
	d := &config.(*Config).Delivery
	splitter := delivery.NewSplitter(delivery.Limit{Bytes: d.RequestBytes, Measure: d.Measure}, settings.Logger)
	splitter.Unchanged = &f.unchanged
	switch d.Role {
	case delivery.Explain:
		return f.createExplaining(ctx, settings, config, next)
	case delivery.Deliver:
		return &deliverer{config: d, branches: &f.branches, splitter: splitter, next: next}, nil
	case delivery.Branch:
		f.branches.Store(settings.ID, next)
		return branch{}, nil
	default:
		return f.createExplaining(ctx, settings, config, splitter.Before(next))
	}
}

// branch ignores its pipeline's receiver, which is there only because a pipeline must have one.
type branch struct {
	component.StartFunc
	component.ShutdownFunc
}

func (branch) Capabilities() consumer.Capabilities                { return consumer.Capabilities{} }
func (branch) ConsumeTraces(context.Context, ptrace.Traces) error { return nil }

// deliverer is the last step of a pipeline that carries explained spans.
type deliverer struct {
	component.ShutdownFunc
	config   *Delivery
	branches *sync.Map
	splitter *delivery.Splitter
	next     consumer.Traces
	// counters and exporters are nil where the config names none.
	counters, exporters consumer.Traces
}

func (d *deliverer) Start(context.Context, component.Host) error {
	for to, id := range map[*consumer.Traces]component.ID{&d.counters: d.config.Counters, &d.exporters: d.config.Exporters} {
		if next, found := d.branches.Load(id); found {
			*to = next.(consumer.Traces)
		} else if id != (component.ID{}) {
			return fmt.Errorf("'delivery' names %s, which no pipeline has in the role branch", id)
		}
	}
	return nil
}

// Capabilities allows for the splitter, and for a branch whose exporters change the spans.
func (*deliverer) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{MutatesData: true}
}

func (d *deliverer) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	if d.counters == nil {
		return d.splitter.Send(ctx, traces, d.next)
	}
	own, hadChildren := delivery.WithoutChildSpans(traces)
	if !hadChildren {
		return d.splitter.Send(ctx, traces, d.next)
	}
	var errs error
	if own.ResourceSpans().Len() > 0 {
		errs = d.counters.ConsumeTraces(ctx, own)
	}
	if d.exporters != nil {
		errs = errors.Join(errs, d.splitter.Send(ctx, traces, d.exporters))
	}
	return errs
}
