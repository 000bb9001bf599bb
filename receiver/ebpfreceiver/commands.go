package ebpfreceiver

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/timeline"
)

// switchable is what an operator can switch by its name.
const switchable = timeline.Groups&^timeline.Scheduler | timeline.Recorder

func (c *controller) settings() map[string]control.Setting { return c.switches.Of(c.id) }

// Set implements control.Controller.
func (c *controller) Set(group string, to control.Setting) error {
	switch {
	case group == recorderName && c.recorder == nil:
		return errNoRecorder
	case group != control.All && timeline.DetailOf(group)&switchable == 0:
		return fmt.Errorf("%q cannot be switched: the groups are %s, and stop detaches the scheduler's too",
			group, strings.Join(switchable.Names(), ", "))
	case to != control.On && to != control.Off && to != control.Auto:
		return fmt.Errorf("%q is no setting: give on, off or auto", to)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return errors.New("the receiver is shutting down")
	}
	c.sample() // or else the time under the kill switch would count as a time of no cost
	c.switches.Set(c.id, group, to)
	c.logger.Info("An operator has switched probes", zap.String("group", group), zap.String("to", string(to)))
	withRecorder := c.recorder != nil && (group == control.All || group == recorderName)
	if withRecorder {
		c.recorder.failed = time.Time{} // so that it is tried again now
	}
	if group == control.All {
		group = probe.Scheduler.Name
	}
	delete(c.failures, group)
	c.apply()
	if withRecorder {
		return errors.Join(c.failures[group], c.recorder.failure)
	}
	return c.failures[group]
}

// Status implements control.Controller.
func (c *controller) Status() control.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	set := c.settings()
	s := control.Status{
		Budget: float64(c.config.OverheadBudget), Cost: c.cost(), Stopped: set[control.All] == control.Off,
		Shed: append([]string{}, timeline.Detail(c.shed.Load()).Names()...),
	}
	for i, g := range probe.Groups {
		group := control.Group{Name: g.Name, Setting: cmp.Or(set[g.Name], control.Auto), Attached: c.attached&timeline.DetailOf(g.Name) != 0, Cost: c.costs[1<<i]}
		group.Why, _ = c.whyNot(g, set)
		s.Groups = append(s.Groups, group)
	}
	if c.recorder != nil {
		s.Groups = append(s.Groups, c.recorder.status(set[recorderName], c.costs[timeline.Recorder]))
	}
	return s
}
