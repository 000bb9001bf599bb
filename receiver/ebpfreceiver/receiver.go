package ebpfreceiver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/base/ratelog"
	"github.com/underspan/underspan/internal/host/kube"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/internal/replay/flight"
	"github.com/underspan/underspan/receiver/ebpfreceiver/internal/metadata"
)

const (
	// minDrainInterval is the least time between two drains, when Flush or a filling buffer asks for them early.
	minDrainInterval = time.Millisecond
	// gatewayInterval bounds the time between drains with 'export_timeline'. A gateway cannot ask for a
	// drain, and waits for half a second by default.
	gatewayInterval = 200 * time.Millisecond
)

type ebpfReceiver struct {
	id        string
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	hub       hub.Membership
	status    statusReporter
	// expectedProgram is an executable that is about to be run, or "".
	expectedProgram string
	// Each is nil unless the receiver is in a pipeline of that signal.
	traces   consumer.Traces
	metrics  consumer.Metrics
	logs     consumer.Logs
	profiles xconsumer.Profiles
	// sending is the context of every call to those consumers. It ends if Shutdown runs out of time.
	sending       context.Context
	cancelSending context.CancelFunc

	// rateLimited logs each message once a minute at most.
	rateLimited         *zap.Logger
	probes              *probe.Probes
	source              timeline.Source
	sender              *envelope.Sender // nil without a pipeline of traces
	controller          *controller
	sequence            uint64
	flush               chan struct{}
	quit                chan struct{}
	running             sync.WaitGroup
	stopControl         func() error
	recorder            *flight.Recorder
	metersWithoutProbes feature // the metrics of a receiver that has no probes
	pods                *kube.Node
	// Each of these takes a part of the receiver out of the hub, and is nil if that part was never added.
	unregisterReceiver, unregisterController, unregisterRecorder func()
	// targetsShrank is set when a pod has ceased to be a target, until its live probes are detached.
	targetsShrank atomic.Bool
}

// start never fails for want of probes: the applications' spans must get through.
func (r *ebpfReceiver) start() error {
	r.rateLimited = ratelog.Logger(r.logger)
	r.source = timeline.Source{ID: rand.Text(), Host: r.config.nodeName(), Arch: runtime.GOARCH}
	if err := r.checkRecorder(); err != nil {
		return err
	}
	options := r.config.options()
	r.fitToSignals(&options)
	options.Warn = func(err error) {
		r.rateLimited.Warn("Some spans may go unexplained", zap.String("reason", err.Error()))
	}
	set := r.hub.Switches.Of(r.id)
	options.Alarm, options.Stopped = r.Flush, set[control.All] == control.Off
	options.Groups = slices.DeleteFunc(options.Groups, func(g probe.Group) bool { return set[g.Name] == control.Off })
	probes, err := probe.Open(options)
	if err != nil {
		r.logger.Warn("No kernel probes, so spans are forwarded unexplained: " + err.Error())
		r.logger.Debug("The probes' failure in full", zap.Error(errors.Unwrap(err)))
		r.status.reportNoProbes(err)
		r.metersWithoutProbes = r.startMeters()
		r.startRecorder(r.whyNotRecord(0))
		return r.telemetry.RegisterEbpfProbesAttachedCallback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(0, metric.WithAttributes(attribute.String("group", probe.Scheduler.Name)))
			return nil
		})
	}
	for _, status := range probes.Statuses {
		if status.Err != nil {
			r.logger.Warn("A group of probes did not load",
				zap.String("group", status.Group.Name), zap.String("lost", status.Group.Gives), zap.Error(status.Err))
		}
	}
	r.checkTargets()
	probes.Prepare(r.expectedProgram)

	r.probes = probes
	if r.traces != nil {
		r.sender = envelope.NewSender(r.sending, r.source.ID, r.traces.ConsumeTraces)
	}
	r.controller = &controller{
		id: r.id, status: &r.status, switches: &r.hub.Switches, config: r.config, logger: r.logger, rateLimited: r.rateLimited, telemetry: r.telemetry,
		probes: probes, flush: r.Flush, sampleWanted: make(chan struct{}, 1),
	}
	r.controller.start(r.startFeatures())
	r.controller.recorder = featureOf[*governedRecorder](r)
	r.logger.Info("Kernel probes attached", zap.Strings("groups", r.controller.attached.Names()))
	r.unregisterReceiver = r.hub.Receivers.Add(r.source.ID, r)
	r.drain(false)
	r.quit = make(chan struct{})
	r.running.Go(r.run)
	r.running.Go(func() { r.controller.run(r.quit) })
	if r.config.Control.Enabled {
		r.unregisterController = r.hub.Controllers.Add(r.id, r.controller)
		// Containers that share the directory may share a pid.
		name := fmt.Sprintf("%d-%s-%.4s", os.Getpid(), url.PathEscape(r.id), r.source.ID)
		if r.stopControl, err = control.Serve(r.config.Control.Directory, name, r.controller); err != nil {
			r.logger.Info("`underspan control` cannot reach this collector; set 'control.directory' to one that it may write", zap.Error(err))
		}
	}
	return r.controller.observe()
}

func (r *ebpfReceiver) checkTargets() {
	if r.config.Targets == nil {
		if !probe.SeesWholeNode() {
			r.logger.Warn("Only the processes of the collector's own PID namespace are watched; in Kubernetes, set hostPID")
		}
		return
	}
	var gone []int
	for _, pid := range r.config.Targets.PIDs {
		if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			gone = append(gone, pid)
		}
	}
	if gone != nil {
		r.logger.Warn("'targets.pids' names processes that do not exist", zap.Ints("pids", gone))
	}
	for _, dir := range r.config.Targets.Cgroups {
		if _, err := os.Stat(filepath.Join(dir, "cgroup.procs")); err != nil {
			r.logger.Warn("'targets.cgroups' names a directory that is not a cgroup; it will be watched if it becomes one", zap.String("path", dir))
		}
	}
}

// Flush implements hub.Receiver.
func (r *ebpfReceiver) Flush() {
	select {
	case r.flush <- struct{}{}:
	default:
	}
}

// Charge implements hub.Receiver.
func (r *ebpfReceiver) Charge(d time.Duration) {
	r.controller.spent.Add(int64(d))
	r.controller.spans.Store(true)
}

// WantShortSpans implements hub.Receiver.
func (r *ebpfReceiver) WantShortSpans() { r.controller.wantsShortSpans.Store(true) }

// MarkTraced implements hub.Receiver.
func (r *ebpfReceiver) MarkTraced(pid record.PID, started record.Time) {
	r.controller.traced(pid, started)
}

func (r *ebpfReceiver) run() {
	interval := r.config.DrainInterval
	if r.config.ExportTimeline {
		interval = min(interval, gatewayInterval)
	}
	timer, last := time.NewTimer(interval), time.Now()
	defer timer.Stop()
	for {
		select {
		case <-r.quit:
			r.drain(true)
			return
		case <-r.flush:
			time.Sleep(minDrainInterval - time.Since(last))
		case <-timer.C:
		}
		last = time.Now()
		r.drain(false)
		r.controller.requestSample()
		timer.Reset(interval)
	}
}

func (r *ebpfReceiver) drain(last bool) {
	r.controller.spent.Add(int64(cpubudget.CPUTime(func() { r.forward(last) })))
}

func (r *ebpfReceiver) forward(last bool) {
	shed := r.controller.takeShed()
	ctx := r.sending
	drained, err := r.probes.Drain(func(c timeline.Chunk) {
		if r.sender == nil {
			return
		}
		r.sequence++
		c.Source, c.Sequence, c.Shed, c.Last = r.source, r.sequence, shed, last
		// A refused chunk is not sent again: its missing number marks the gap.
		if err := r.sender.Send(c); err != nil {
			r.rateLimited.Warn("The pipeline refused part of the timeline", zap.Error(err))
		}
	})
	if err != nil {
		r.rateLimited.Warn("The kernel's records could not be read", zap.Error(err))
	}
	if drained.Lost > 0 {
		r.Flush() // more may have been lost meanwhile, and their gap ends with the next chunk
		r.rateLimited.Warn("Kernel records were lost, so some spans go unexplained: a ring buffer filled before it was read. "+
			"If that comes in bursts, raise 'buffer_kib'; if it lasts, give the collector more CPU or narrow 'targets'",
			zap.Uint64("records", drained.Lost), zap.Int("buffer_kib", r.config.BufferKiB))
	}
	r.hub.Counters.AddDrain(drained.Records, drained.Lost, drained.Unwatched)
	r.telemetry.EbpfRecords.Add(ctx, int64(drained.Records))
	r.telemetry.EbpfLostRecords.Add(ctx, int64(drained.Lost))
	r.telemetry.EbpfUnwatchedThreads.Add(ctx, int64(drained.Unwatched))
	r.telemetry.EbpfBufferFill.Record(ctx, drained.Fill)
}

func (r *ebpfReceiver) shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, r.cancelSending)()
	r.telemetry.Shutdown()
	err := r.stopRecorder()
	if r.metersWithoutProbes != nil {
		err, r.metersWithoutProbes = errors.Join(err, r.metersWithoutProbes.Close()), nil
	}
	if r.quit == nil {
		return err
	}
	if r.unregisterController != nil {
		r.unregisterController()
	}
	if r.stopControl != nil {
		err = errors.Join(err, r.stopControl())
	}
	close(r.quit)
	r.running.Wait()
	r.unregisterReceiver() // only now, since the last chunk must be trusted too
	r.quit = nil
	return errors.Join(err, r.controller.close())
}
