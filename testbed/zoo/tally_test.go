package zoo

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/explained"
)

func judged(name string, lasts time.Duration, chain, culprit string) explained.Span {
	span := ptrace.NewSpan()
	span.SetName(name)
	span.SetStartTimestamp(1)
	span.SetEndTimestamp(1 + pcommon.Timestamp(lasts))
	links, attributes := strings.Fields(chain), span.Attributes()
	list := attributes.PutEmptySlice(attr.Chain)
	for _, link := range links {
		list.AppendEmpty().SetStr(link)
	}
	attributes.PutDouble(attr.Time[cause.User], lasts.Seconds()*1e3)
	attributes.PutStr(attr.Wait, links[0])
	attributes.PutStr(attr.RootCause, links[len(links)-1])
	attributes.PutStr(attr.CulpritName, culprit)
	return explained.Span{Span: span}
}

func TestAChainIsGradedAgainstTheWholeAnswer(t *testing.T) {
	in := Incident{Chain: "lock.futex net.peer sleep"}
	for chain, want := range map[string]Grade{
		"lock.futex net.peer sleep":    Right,
		"lock.futex net.peer":          Short,
		"lock.futex":                   Short,
		"lock.futex sleep":             OtherPath,
		"unknown":                      Unknown,
		"net.peer":                     Wrong,
		"lock.futex net.peer cpu.user": Wrong,
	} {
		assert.Equal(t, want, in.grade(judged("", 0, chain, "")), chain)
	}
}

func TestATallyCountsCulpritsAndBlamedControls(t *testing.T) {
	tally, err := Find("mutex").Tally([]explained.Span{
		judged("mutex", time.Second, "lock.futex sleep", "holder"),
		judged("mutex", time.Second, "lock.futex sleep", "bystander"),
		judged("mutex control", time.Millisecond, "cpu.user", ""),
		judged("mutex control", time.Millisecond, "lock.futex", ""),
	})
	require.NoError(t, err)
	assert.Equal(t, [Grades]int{Right: 2}, tally.Graded)
	assert.Equal(t, 1, tally.Culprits)
	assert.Equal(t, 1, tally.Blamed)
	assert.False(t, tally.MeetsTheBar())
}

func TestAFaultThatCostNothingIsNotScored(t *testing.T) {
	_, err := Find("nap").Tally([]explained.Span{
		judged("nap", 9*time.Millisecond, "sleep", ""),
		judged("nap control", 8*time.Millisecond, "cpu.user", ""),
	})
	assert.ErrorContains(t, err, "with its fault")
}

func TestALiveRunNeedsOneRoundThatIsRightInEveryDetail(t *testing.T) {
	in := Incident{Name: "mutex", Chain: "lock.futex sleep", Culprit: "holder"}
	slow := func(chain, culprit string) explained.Span { return judged("mutex", time.Second, chain, culprit) }
	right, unknown, bystander := slow(in.Chain, "holder"), slow("unknown", ""), slow(in.Chain, "bystander")
	healthy, blamed := judged("mutex control", time.Millisecond, "cpu.user", ""), judged("mutex control", time.Millisecond, "lock.futex", "")

	assert.NoError(t, in.CheckLive([]explained.Span{unknown, right, blamed, healthy}))
	assert.ErrorContains(t, in.CheckLive([]explained.Span{unknown, bystander, healthy, healthy}), "the chain must be")
	assert.ErrorContains(t, in.CheckLive([]explained.Span{right, right, blamed, blamed}), "the control must")
	assert.ErrorContains(t, in.CheckLive(nil), "has 0 spans")
}
