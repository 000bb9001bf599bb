package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/replay/recording"
)

func TestASelectionKeepsTheChosenRequestsOfAWindow(t *testing.T) {
	const markedTrace = "11111111111111111111111111111111"
	for _, c := range []struct {
		selection Selection
		want      string
	}{
		{Selection{}, "10ms /a /b /c;"},
		{Selection{TraceIDs: []string{traceA, traceB}}, "10ms /a;300ms /c;"},
		{Selection{TraceIDs: []string{markedTrace}}, "100ms /b;"},
		{Selection{From: noon.Add(50 * ms)}, "100ms /b /c;"},
		{Selection{To: noon.Add(100 * ms)}, "10ms /a /b;"},
		{Selection{TraceIDs: []string{traceA, "feed"}}, "none of the window's 4 requests is of trace feed"},
		{Selection{From: noon.Add(900 * ms)}, "none of the window's 4 requests was chosen"},
	} {
		first := get("/a", traceA)
		r := recordingOf(streamOf(recording.Accepted, "front", 0,
			received(ms, "the end of an earlier body"), sent(2*ms, "200"),
			received(10*ms, first[:1]), received(11*ms, first[1:]), sent(20*ms, "200"),
			received(100*ms, get("/b", "")), sent(200*ms, "200"),
			received(300*ms, get("/c", traceB)), sent(310*ms, "200"),
			received(400*ms, get("/unanswered", "")),
		))
		r.Window, r.Marks = true, []*recording.Mark{{TraceID: markedTrace, From: 99 * ms, To: 201 * ms}}
		if err := c.selection.cut(r); err != nil {
			assert.True(t, strings.HasPrefix(err.Error(), c.want), err)
			continue
		}
		got := ""
		for _, conv := range r.Conversations {
			got += fmt.Sprint(conv.Time)
			for _, request := range requestsOf(conv) {
				got += " " + strings.Fields(string(request.head()))[1]
			}
			got += ";"
		}
		assert.Equal(t, c.want, got)
	}
}

func TestAWindowDropsTheReplyToARequestThatItLacks(t *testing.T) {
	c := streamOf(recording.Dialed, "db", 0, received(1, "stale"), sent(2, "ask"), received(3, "answer"))
	c.Midway = true
	r := recordingOf(c)
	assert.ErrorContains(t, Selection{From: noon}.cut(r), "this is a whole run")
	r.Window = true
	assert.NoError(t, Selection{}.cut(r))
	assert.Equal(t, []*recording.Event{sent(2, "ask"), received(3, "answer")}, r.Conversations[0].Events)
}
