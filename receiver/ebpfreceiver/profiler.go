package ebpfreceiver

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/causal/otlpform"
	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/timeline"
)

// profiler samples stacks, for the profiles pipeline and for slow spans.
type profiler struct {
	*ebpfReceiver
	sampler *sampler.Sampler
	reports chan *profile.Profile
	quit    chan struct{}
	running sync.WaitGroup
	spent   atomic.Int64
}

func (r *ebpfReceiver) startProfiler() feature {
	c := &r.config.Profiles
	if c.Enabled == nil && r.profiles == nil || c.Enabled != nil && !*c.Enabled {
		return nil
	}
	p := &profiler{ebpfReceiver: r, reports: make(chan *profile.Profile, 2), quit: make(chan struct{})}
	options := c.options()
	options.Warn = func(err error) { r.rateLimited.Warn("Profiles lack some stacks", zap.String("reason", err.Error())) }
	options.Hint = func(err error) { r.logger.Info("Profiles lack some names", zap.String("reason", err.Error())) }
	options.ForSpans = r.traces != nil
	if r.profiles != nil {
		options.Report = p.enqueue
	}
	var err error
	if p.sampler, err = sampler.Open(r.probes, options); err != nil {
		r.logger.Warn("No profiles, and no stacks on spans", zap.Error(err))
		return nil
	}
	p.running.Go(p.send)
	return p
}

// Sampler implements hub.Receiver.
func (r *ebpfReceiver) Sampler() *sampler.Sampler {
	if p := featureOf[*profiler](r); p != nil {
		return p.sampler
	}
	return nil
}

func (p *profiler) Detail() timeline.Detail { return timeline.Profiles }

func (p *profiler) Spent() time.Duration { return p.sampler.Spent() + time.Duration(p.spent.Swap(0)) }

func (p *profiler) Adjust(attached, shed timeline.Detail) error {
	if attached&timeline.Scheduler == 0 || shed&timeline.Profiles != 0 {
		return p.sampler.Detach()
	}
	return p.sampler.Attach()
}

func (p *profiler) Close() error {
	err := p.sampler.Close()
	close(p.quit)
	p.running.Wait()
	return err
}

func (p *profiler) enqueue(report *profile.Profile) {
	select {
	case p.reports <- report:
	default:
		p.rateLimited.Warn("A profile was dropped, because its pipeline is busy with earlier ones")
	}
}

func (p *profiler) send() {
	for stopping := false; !stopping || len(p.reports) > 0; {
		select {
		case <-p.quit:
			stopping = true
		case report := <-p.reports:
			if len(report.Samples) == 0 {
				continue
			}
			var batch pprofile.Profiles
			p.spent.Add(int64(cpubudget.CPUTime(func() { batch = batchOf(report, p.source.Host) })))
			if err := p.profiles.ConsumeProfiles(p.sending, batch); err != nil {
				p.rateLimited.Warn("The pipeline refused a profile", zap.Error(err))
			}
		}
	}
}

// batchOf converts a profile to OTLP, with a resource for each process.
func batchOf(report *profile.Profile, host string) pprofile.Profiles {
	byProcess := map[profile.Process][]profile.Sample{}
	for _, s := range report.Samples {
		byProcess[*s.Process] = append(byProcess[*s.Process], s)
	}
	batch := otlpform.NewProfiles()
	for process, samples := range byProcess {
		resource, scope := batch.Resource()
		to := resource.Attributes()
		for _, pair := range [][2]string{
			{"service.name", cmp.Or(process.Service, "unknown_service:"+process.Name)}, {"host.name", host}, {"container.id", process.Container},
			{"process.executable.name", process.Name}, {"process.runtime.name", process.Runtime},
		} {
			if pair[1] != "" {
				to.PutStr(pair[0], pair[1])
			}
		}
		to.PutInt("process.pid", int64(process.PID))
		if report.Lost+report.Unsure > 0 {
			scope.Scope().Attributes().PutInt(attr.SamplesLost, int64(report.Lost))
			scope.Scope().Attributes().PutInt(attr.SamplesUnsure, int64(report.Unsure))
		}
		batch.Append(scope, &profile.Profile{Start: report.Start, Duration: report.Duration, Period: report.Period, Samples: samples}, 0)
	}
	return batch.Profiles
}
