package ebpfreceiver

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/hub/control"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/timeline"
)

func (c *controller) settings() map[string]control.Setting { return c.switches.Of(c.id) }

// Set implements control.Controller.
func (c *controller) Set(group string, to control.Setting) error {
	switch {
	case group != control.All && (timeline.DetailOf(group)&timeline.Groups&^timeline.Scheduler == 0):
		return fmt.Errorf("%q cannot be switched: the groups are %s, and stop detaches the scheduler's too",
			group, strings.Join((timeline.Groups&^timeline.Scheduler).Names(), ", "))
	case to != control.On && to != control.Off && to != control.Auto:
		return fmt.Errorf("%q is no setting: give on, off or auto", to)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return errors.New("the receiver is shutting down")
	}
	c.switches.Set(c.id, group, to)
	c.logger.Info("An operator has switched probes", zap.String("group", group), zap.String("to", string(to)))
	var err error
	if group == control.All {
		if c.recorder != nil {
			err = c.recorder.Pause(to == control.Off)
		}
		group = probe.Scheduler.Name
	}
	delete(c.failures, group)
	c.apply()
	return errors.Join(err, c.failures[group])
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
	return s
}
