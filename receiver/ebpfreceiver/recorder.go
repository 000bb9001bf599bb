package ebpfreceiver

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/replay/flight"
	"github.com/underspan/underspan/internal/storage/rows"
)

// checkRecorder refuses a configuration that would save nothing.
func (r *ebpfReceiver) checkRecorder() error {
	if config := r.config.Recorder.Get(); config != nil && config.Directory == "" && r.logs == nil {
		return errors.New("'recorder' has nowhere to save: give it a 'directory', or put this receiver in a logs pipeline with kernel_store")
	}
	return nil
}

// startRecorder must come after the probes and the pods have started, since they say which processes are targets.
func (r *ebpfReceiver) startRecorder(whyPaused string) {
	config := r.config.Recorder.Get()
	if config == nil {
		return
	} else if r.config.Targets != nil && r.probes == nil {
		r.logger.Warn("Nothing is recorded, since without the probes no process is known to be among 'targets'")
		return
	}
	options := config.options()
	options.Targets = r.recordable()
	options.Warn = func(err error) { r.rateLimited.Warn("The flight recorder is missing something", zap.Error(err)) }
	options.Deliver = func(saved *flight.Saved) error { return r.deliver(config, saved) }
	options.Host, options.WhyPaused = r.source.Host, whyPaused
	recorder, err := flight.Start(options)
	if err != nil {
		r.logger.Warn("Nothing is recorded", zap.Error(err))
		return
	}
	r.recorder, r.unregisterRecorder = recorder, r.hub.Recorders.Add(r.id, recorder)
}

// recordable says which processes may be recorded. It returns nil if the whole node is watched.
func (r *ebpfReceiver) recordable() *flight.Targets {
	given := r.config.Targets
	if given == nil {
		return nil
	}
	targets := &flight.Targets{Probes: r.probes}
	if len(given.Cgroups)+len(given.Pods) > 0 {
		targets.Includes = func(pid uint32) bool { return r.pods != nil && r.pods.Selects(pid) || r.probes.InCgroups(pid) }
	}
	return targets
}

func (r *ebpfReceiver) stopRecorder() error {
	if r.recorder == nil {
		return nil
	}
	r.unregisterRecorder()
	recorder := r.recorder
	r.recorder = nil
	return recorder.Close()
}

// deliver writes a recording to the configured directory, and sends it down the logs pipeline.
func (r *ebpfReceiver) deliver(config *Recorder, saved *flight.Saved) (err error) {
	about := saved.About
	fields := []zap.Field{zap.String("id", about.Id), zap.Uint32("pid", about.Pid), zap.String("why", about.Reason), zap.Uint64("bytes", about.Bytes)}
	if config.Directory != "" {
		var path string
		path, err = saved.WriteTo(config.Directory, config.MaxFiles)
		fields = append(fields, zap.String("path", path))
	}
	for logs := range rows.RecordingLogs(about, saved.Data, time.Now()) {
		if r.logs != nil {
			err = errors.Join(err, r.logs.ConsumeLogs(r.sending, logs))
		}
	}
	if err != nil {
		return fmt.Errorf("saving recording %s: %w", about.Id, err)
	}
	if about.Incomplete != "" || len(about.Notes) > 0 {
		fields = append(fields, zap.String("incomplete", about.Incomplete), zap.Strings("cannot_replay", about.Notes))
	}
	r.logger.Info("Saved a recording", fields...)
	return nil
}

var errNoRecorder = errors.New("it has no flight recorder: see the receiver's 'recorder' key, and its log")

// Save implements control.Controller.
func (c *controller) Save(pid uint32) ([]*pb.Recording, error) {
	if c.recorder == nil {
		return nil, errNoRecorder
	}
	return c.recorder.Save(pid)
}
