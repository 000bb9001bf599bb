package flight

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/replay/recording"
)

// Rule chooses verdicts. Each field that is set must match.
type Rule struct {
	Service, Span, RootCause string
	MinDuration              time.Duration
	Failed                   bool
}

func (r Rule) matches(v *hub.Verdict) bool {
	is := func(want, has string) bool { return want == "" || want == has }
	return is(r.Service, v.Service) && is(r.Span, v.Span) && is(r.RootCause, v.RootCause) && v.Duration >= r.MinDuration && (v.Failed || !r.Failed)
}

// Saved is a recording's file.
type Saved struct {
	About *pb.Recording
	Data  []byte
}

// maxVerdicts bounds the verdicts that one recording names.
const maxVerdicts = 64

// pendingSave is a save that verdicts have asked for.
type pendingSave struct {
	timer    *time.Timer
	verdicts []hub.Verdict
}

// OnVerdict implements hub.VerdictListener.
func (r *Recorder) OnVerdict(v hub.Verdict) {
	if !slices.ContainsFunc(r.Rules, func(rule Rule) bool { return rule.matches(&v) }) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.serviceWith(v.PID)
	// A service that has started in a pause is not known until the pause ends.
	if (w != nil || r.pause.lasts()) && r.missed(&v) {
		r.Warn(r.pause.refusal(fmt.Sprintf("trace %s of process %d", v.TraceID, v.PID)))
		return
	}
	if w == nil || r.closing {
		return
	}
	if w.pending == nil && r.now()-w.lastSaved >= r.Interval {
		r.saving.Add(1)
		w.pending = &pendingSave{timer: time.AfterFunc(r.Linger, func() {
			defer r.saving.Done()
			if _, err := r.save(w, true); err != nil {
				r.Warn(err)
			}
		})}
	}
	if w.pending != nil && len(w.pending.verdicts) < maxVerdicts {
		w.pending.verdicts = append(w.pending.verdicts, v)
	}
}

// serviceWith returns the service that a process is part of, or nil.
func (r *Recorder) serviceWith(pid uint32) *recordedService {
	if w := r.services[pid]; w != nil {
		return w
	}
	if service, ok := r.kernel.serviceOf(pid); ok {
		return r.services[service]
	}
	return nil
}

// Save saves now the service that a process is part of, or every service if pid is 0.
func (r *Recorder) Save(pid uint32) (saved []*pb.Recording, err error) {
	r.mu.Lock()
	if r.closing {
		r.mu.Unlock()
		return nil, errors.New("the recorder is shutting down")
	}
	r.saving.Add(1)
	defer r.saving.Done()
	r.mu.Unlock()
	r.drain()
	r.mu.Lock()
	r.dropFormerTargets()
	chosen := slices.Collect(maps.Values(r.services))
	if pid != 0 {
		chosen = slices.DeleteFunc([]*recordedService{r.serviceWith(pid)}, func(w *recordedService) bool { return w == nil })
	}
	pause := r.pause
	r.mu.Unlock()
	if len(chosen) == 0 && pause.lasts() {
		return nil, fmt.Errorf("no such process is being recorded: the recorder is paused (%s)", pause.why)
	} else if len(chosen) == 0 {
		return nil, errors.New("no such process is being recorded: one must match 'recorder', and be among the receiver's 'targets'")
	}
	for _, w := range chosen {
		about, failed := r.save(w, false)
		err = errors.Join(err, failed)
		if failed == nil {
			saved = append(saved, about)
		}
	}
	return saved, err
}

func (r *Recorder) save(w *recordedService, planned bool) (*pb.Recording, error) {
	r.drain()
	records, about, err := r.records(w, planned)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	var sink recording.Sink = recording.NewWriter(&file, recording.MaxSize)
	if len(r.OmitPatterns) > 0 {
		sink = recording.NewRedactor(sink, r.OmitPatterns)
	}
	for _, record := range records {
		if err := sink.Write(record); err != nil {
			return nil, err
		}
	}
	about.Bytes = uint64(file.Len())
	return about, r.Deliver(&Saved{about, file.Bytes()})
}

// records returns a service's window as the records of a recording. It holds the lock, and so stops
// the reading of the kernel's records, only while it copies the window.
func (r *Recorder) records(w *recordedService, planned bool) ([]recording.Record, *pb.Recording, error) {
	r.mu.Lock()
	var verdicts []hub.Verdict
	if planned {
		verdicts, w.pending, w.lastSaved = w.pending.verdicts, nil, r.now()
	}
	if w.program == nil || r.services[w.pid] != w {
		r.mu.Unlock()
		return nil, nil, fmt.Errorf("process %d was not saved: its command could not be read, or it has started another", w.pid)
	}
	now := r.now()
	if r.pause.covers(w.windowStart, now) {
		defer r.mu.Unlock()
		return nil, nil, r.pause.refusal(fmt.Sprint("the window of process ", w.pid))
	}
	p, windowStart, length := w.snapshot(), w.windowStart, now-w.windowStart
	var holes []string
	if paused := r.pause.describeIn(windowStart, now); paused != "" {
		holes = append(holes, paused)
	}
	if w.lossAt >= windowStart {
		holes = append(holes, "some of the window's traffic was lost, as when the kernel's buffer overflows")
	}
	end := &recording.End{Time: length, Incomplete: strings.Join(holes, "; ")}
	if w.mayLackLateReplies() {
		p.note("some late replies may be missing: more came than the recorder had room for")
	}
	if !w.sawStart && w.program.isRetitled() {
		p.note("the service may have written over its command line: if so, give replay the command after --")
	}
	program, names := *w.program, w.hosts.clone()
	root, err := view{program.root}.open("/", unix.O_PATH) // the service may be dropped meanwhile
	r.mu.Unlock()
	program.root = root
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()

	header := program.header
	header.Clocks = r.clocksAt(windowStart)
	start := time.Unix(0, header.Clocks[unix.CLOCK_REALTIME])
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	about := &pb.Recording{
		Id: hex.EncodeToString(id[:]), StartTimeUnixNano: start.UnixNano(), DurationNano: int64(length), Host: r.Host, Pid: w.pid,
		Program: strings.ToValidUTF8(header.Path, "?"), Reason: "it was asked for", Incomplete: end.Incomplete,
	}
	for _, v := range slices.Backward(verdicts) {
		about.Service = strings.ToValidUTF8(v.Service, "?")
		about.Reason = strings.ToValidUTF8(fmt.Sprintf("%.200s took %v: %s", v.Span, v.Duration.Round(time.Millisecond), v.RootCause), "?")
		if !slices.Contains(about.TraceIds, v.TraceID) {
			about.TraceIds = append(about.TraceIds, v.TraceID)
		}
		p.records = append(p.records, &recording.Mark{TraceID: v.TraceID, From: v.Start.Sub(start), To: v.Start.Add(v.Duration).Sub(start)})
	}
	files := program.files(r.Files, names.lines(string(view{root}.text(resolverFile)), p.dialed))
	records := slices.Concat([]recording.Record{&header}, files, p.records, []recording.Record{end})
	for _, record := range records {
		if note, ok := record.(*recording.Note); ok {
			about.Notes = append(about.Notes, strings.ToValidUTF8(note.Text, "?"))
		}
	}
	return records, about, nil
}
