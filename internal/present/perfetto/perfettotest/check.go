// Package perfettotest holds a timeline to the rules of the Trace Event Format, as Perfetto documents them.
package perfettotest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/stretchr/testify/require"
)

type event struct {
	Ph, Name, Cat, S, Bp string
	Pid, Tid             uint32
	Ts, Dur              int64
	ID                   int
	Args                 map[string]any
}

// Check returns each slice as "process/thread/name", and each arrow as two of those with " > " between.
func Check(t require.TestingT, file []byte) (places, arrows []string) {
	require.True(t, bytes.HasPrefix(file, []byte(`{"traceEvents":[`)))
	var trace struct{ TraceEvents []event }
	require.NoError(t, json.Unmarshal(file, &trace))
	processes, threads, owners := map[uint32]any{}, map[uint32]any{}, map[uint32]uint32{}
	events := slices.DeleteFunc(trace.TraceEvents, func(e event) bool {
		if e.Ph == "M" && e.Name == "process_name" {
			require.NotContains(t, processes, e.Pid)
			processes[e.Pid] = e.Args["name"]
		} else if e.Ph == "M" && e.Name == "thread_name" {
			require.NotContains(t, threads, e.Tid)
			threads[e.Tid], owners[e.Tid] = e.Args["name"], e.Pid
		}
		return e.Ph == "M"
	})
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.Ts, b.Ts), cmp.Compare(b.Dur, a.Dur)) })
	open, begun := map[uint32][]event{}, map[int]string{}
	for _, e := range events {
		require.True(t, e.Pid != 0 && owners[e.Tid] == e.Pid && e.Ts >= 0, "%+v is on no named thread", e)
		place := func(e event) string { return processes[e.Pid].(string) + "/" + threads[e.Tid].(string) + "/" + e.Name }
		stack := slices.DeleteFunc(open[e.Tid], func(o event) bool { return o.Ts+o.Dur <= e.Ts })
		switch e.Ph {
		case "X":
			require.Positive(t, e.Dur)
			for _, outer := range stack {
				require.LessOrEqual(t, e.Ts+e.Dur, outer.Ts+outer.Dur, "%+v overlaps %+v", e, outer)
			}
			stack, places = append(stack, e), append(places, place(e))
		case "i":
			require.Equal(t, "t", e.S)
			places = append(places, place(e))
		case "s":
			require.NotEmpty(t, stack, "%+v lies in no slice", e)
			require.NotContains(t, begun, e.ID)
			begun[e.ID] = place(stack[len(stack)-1])
		case "f":
			require.True(t, e.Bp == "e" && len(stack) > 0 && begun[e.ID] != "", "%+v lies in no slice, or has no beginning", e)
			arrows = append(arrows, begun[e.ID]+" > "+place(stack[len(stack)-1]))
		default:
			require.Fail(t, "no such phase", e.Ph)
		}
		open[e.Tid] = stack
	}
	require.Len(t, arrows, len(begun))
	return places, arrows
}
