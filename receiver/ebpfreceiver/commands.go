package ebpfreceiver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/app/control"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/timeline"
)

// settings outlive their receiver, so that a reload does not undo the kill switch.
var settings = struct {
	sync.Mutex
	byReceiver map[string]map[string]control.Setting
}{byReceiver: map[string]map[string]control.Setting{}}

func (b *board) settings() map[string]control.Setting { return settingsOf(b.id) }

func settingsOf(id string) map[string]control.Setting {
	settings.Lock()
	defer settings.Unlock()
	return maps.Clone(settings.byReceiver[id])
}

// Set implements control.Board.
func (b *board) Set(group string, to control.Setting) error {
	switch {
	case group != control.All && (timeline.DetailOf(group)&timeline.Groups&^timeline.Scheduler == 0):
		return fmt.Errorf("%q cannot be switched: the groups are %s, and stop detaches the scheduler's too",
			group, strings.Join((timeline.Groups&^timeline.Scheduler).Names(), ", "))
	case to != control.On && to != control.Off && to != control.Auto:
		return fmt.Errorf("%q is no setting: give on, off or auto", to)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return errors.New("the receiver is shutting down")
	}
	settings.Lock()
	if settings.byReceiver[b.id] == nil {
		settings.byReceiver[b.id] = map[string]control.Setting{}
	}
	settings.byReceiver[b.id][group] = to
	settings.Unlock()
	b.logger.Info("An operator has switched probes", zap.String("group", group), zap.String("to", string(to)))
	var err error
	if group == control.All {
		if b.recorder != nil {
			err = b.recorder.Pause(to == control.Off)
		}
		group = probe.Scheduler.Name
	}
	delete(b.failures, group)
	b.apply()
	return errors.Join(err, b.failures[group])
}

// Status implements control.Board.
func (b *board) Status() control.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	set := b.settings()
	s := control.Status{
		Budget: float64(b.config.OverheadBudget), Cost: b.cost(), Stopped: set[control.All] == control.Off,
		Shed: append([]string{}, timeline.Detail(b.shed.Load()).Names()...),
	}
	for i, g := range probe.Groups {
		group := control.Group{Name: g.Name, Setting: cmp.Or(set[g.Name], control.Auto), Attached: b.attached&timeline.DetailOf(g.Name) != 0, Cost: b.costs[1<<i]}
		group.Why, _ = b.whyNot(g.Name, set)
		s.Groups = append(s.Groups, group)
	}
	return s
}
