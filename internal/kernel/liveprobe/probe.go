package liveprobe

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"

	"github.com/underspan/underspan/internal/causal/probed"
	"github.com/underspan/underspan/internal/host/addrspace"
)

const (
	// tick is how soon an excess of cost, a new caller or the process's exit is noticed.
	tick = 20 * time.Millisecond
	// burst is how much budget can be saved up and spent at once, in time at the budget's rate.
	burst = time.Second
)

// Probe is an attached probe, and after it ends its result. It is safe for concurrent use.
type Probe struct {
	pid     int
	request Request
	process *addrspace.Process
	plan    *plan
	calls   *probed.Buffer // nil outside a collector
	started time.Time
	stop    chan string
	done    chan struct{}
	// unreportedCost is the cost, in nanoseconds, that Spent has not yet returned.
	unreportedCost atomic.Int64

	mu      sync.Mutex
	session *session // nil once it has ended
	slowest slowest
	source  *probed.Source // nil unless its calls become spans
	final   Result
}

// Start attaches a probe, which detaches itself at its duration cap, over its budget, or
// when the process exits.
func Start(pid int, r Request) (*Probe, error) { return start(pid, r, nil) }

// start also takes the buffer for the calls that Request.SpansAbove turns into spans.
func start(pid int, r Request, calls *probed.Buffer) (*Probe, error) {
	if err := r.Validate(""); err != nil {
		return nil, err
	} else if pid == os.Getpid() {
		return nil, errors.New("a process cannot probe itself")
	}
	r.Duration, r.Budget = cmp.Or(r.Duration, DefaultDuration), cmp.Or(r.Budget, DefaultBudget)
	process, err := addrspace.Open(pid)
	if err != nil {
		return nil, err
	}
	p := &Probe{pid: pid, request: r, process: process, calls: calls, stop: make(chan string, 1), done: make(chan struct{})}
	if p.plan, p.session, err = open(process, r); err != nil {
		if process.Exited() {
			err = fmt.Errorf("process %d has exited", pid)
		}
		process.Close()
		return nil, err
	}
	p.started, p.slowest = time.Now(), slowest{types: r.Arguments, operands: p.plan.operands, redactor: newRedactor(r.Redact)}
	if r.SpansAbove > 0 && p.plan.measures == Gaps {
		p.plan.notes = append(p.plan.notes, "gaps between events do not become spans")
	} else if r.SpansAbove > 0 && calls != nil {
		p.offerSpans()
	}
	go p.run()
	return p, nil
}

func open(process *addrspace.Process, r Request) (p *plan, s *session, err error) {
	spec, _ := ParseSpec(r.Probe) // Validate has checked it
	switch spec.Kind {
	case Uprobe:
		p, err = planFunction(process, spec, r)
	case USDT:
		p, err = planMarker(process, spec, r)
	case Tracepoint:
		p, err = planTracepoint(spec, r)
	default:
		return openKernelFunction(process.PID, spec, r)
	}
	if err != nil {
		return nil, nil, err
	}
	if s, err = p.open(process.PID, r); err != nil {
		return nil, nil, cmp.Or(explainRefusal(err), err)
	}
	return p, s, nil
}

func (p *Probe) run() {
	defer close(p.done)
	ended, why := p.watch()
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	err := errors.Join(p.session.detach(), p.takeSamples(), p.takeLongCalls())
	result, readErr := p.read(now)
	if err = errors.Join(err, readErr); err != nil {
		ended, why = Failed, err.Error()
	}
	if p.source != nil {
		p.source.Ended.Store(true)
	}
	p.session.Close()
	p.process.Close()
	result.Ended, result.Why = ended, why
	p.session, p.final, p.process, p.plan = nil, result, nil, nil
}

func (p *Probe) watch() (Ending, string) {
	ticker, deadline := time.NewTicker(tick), time.NewTimer(p.request.Duration)
	defer ticker.Stop()
	defer deadline.Stop()
	budget := p.request.Budget
	credit, spent, last := budget*float64(burst), time.Duration(0), p.started
	for {
		select {
		case why := <-p.stop:
			return Stopped, why
		case <-deadline.C:
			return Expired, fmt.Sprintf("it reached its duration cap of %s", p.request.Duration)
		case <-ticker.C:
		}
		if p.process.Exited() {
			return Exited, "the process exited"
		}
		cost, err := p.poll()
		if err != nil {
			return Failed, err.Error()
		}
		p.unreportedCost.Add(int64(cost - spent))
		now := time.Now()
		used, passed := float64(cost-spent), float64(now.Sub(last))
		credit = min(credit+budget*passed-used, budget*float64(burst))
		if credit < 0 {
			return OverBudget, fmt.Sprintf("it cost about %.3g%% of a CPU, over its budget of %.3g%%", 100*used/passed, 100*budget)
		}
		spent, last = cost, now
	}
}

// poll empties the kernel's queues, and returns the total cost so far.
func (p *Probe) poll() (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := errors.Join(p.takeSamples(), p.takeLongCalls())
	if p.plan.callers != nil {
		err = errors.Join(err, p.plan.callers.learn(p.session))
	}
	tally, tallyErr := p.session.tally()
	return p.cost(tally), errors.Join(err, tallyErr)
}

func (p *Probe) takeSamples() error {
	if len(p.plan.layouts) == 0 {
		return nil
	}
	queue := p.session.Maps[programsMapSamples]
	for range queue.MaxEntries() { // bounded, since the process may fill the queue as fast as it is emptied
		var sample programsSample
		if err := queue.LookupAndDelete(nil, &sample); errors.Is(err, ebpf.ErrKeyNotExist) {
			break
		} else if err != nil {
			return err
		}
		if err := p.session.Variables[programsVarSampleAbove].Set(p.slowest.add(&sample)); err != nil {
			return err
		}
	}
	return nil
}

// Done is closed once the probe is detached.
func (p *Probe) Done() <-chan struct{} { return p.done }

// Stop returns once the probe is detached. If it still ran, its result gives this reason.
func (p *Probe) Stop(why string) {
	select {
	case p.stop <- why:
	default:
	}
	<-p.done
}

// Result gives what has been seen so far.
func (p *Probe) Result() Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.session == nil {
		return p.final
	}
	result, err := p.read(time.Now())
	if err != nil {
		result.Notes = append(result.Notes, "the counters could not be read: "+err.Error())
	}
	return result
}
