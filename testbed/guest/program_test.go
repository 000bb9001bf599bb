//go:build guest

package guest

import (
	"context"
	"errors"
	"runtime"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/underspan/underspan/testbed/internal/tracing"
)

// suffer is the traced program. Its last span is named after the fault, and by default is a nap.
func suffer(fault string) error {
	runtime.LockOSThread()
	flush, err := tracing.Start(context.Background())
	if err != nil {
		return err
	}
	time.Sleep(3 * time.Second) // in which the collector reads this binary
	work := rest
	switch fault {
	case "high":
		work, err = aboveMemoryHigh()
	case "fragmented":
		work, err = touchHugePages, fragment()
	case "huge": // the control of "fragmented"
		work = touchHugePages
	case "forward":
		err = crossStep(time.Hour)
	case "back":
		err = crossStep(-2 * time.Hour)
	case "frozen":
		work, err = inOldFreezer()
	case "spin":
		work = func() error { return spin(2 * time.Second) }
	case "hotplug":
		err = followCPU()
	case "handovers":
		err = handOver()
	}
	if err != nil {
		return err
	}
	return errors.Join(apart(fault, work), flush(context.Background()))
}

// apart traces work between two margins. On one CPU, the threads that hand this one its
// work would otherwise fit the span's ends as well as it does.
func apart(name string, work func() error) error {
	const margin = 5 * time.Millisecond
	return errors.Join(spin(margin), traced(name, work), spin(margin))
}

func traced(name string, work func() error) error {
	_, span := otel.Tracer("guest").Start(context.Background(), name)
	defer span.End()
	return work()
}

func rest() error {
	time.Sleep(800 * time.Millisecond)
	return nil
}
