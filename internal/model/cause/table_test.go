package cause

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func assertEveryColumnSet[Row any](t *testing.T, rows []Row) {
	t.Helper()
	for i, row := range rows {
		v := reflect.ValueOf(row)
		for column := range v.NumField() {
			assert.False(t, v.Field(column).IsZero(), "row %d (%v) leaves out the column %s", i, v.Field(0), v.Type().Field(column).Name)
		}
	}
}

func TestEveryRowSetsEveryColumn(t *testing.T) {
	assertEveryColumnSet(t, causes[:])
	assertEveryColumnSet(t, states[:])
	assertEveryColumnSet(t, Reasons)
}

func TestCausesAreFoundByName(t *testing.T) {
	for c := range Cause(Causes) {
		found, ok := Named(c.String())
		assert.True(t, ok, c)
		assert.Equal(t, c, found, "two causes share a name")
		assert.NoError(t, Check(c.String()))
	}
	found, ok := Named("cpu")
	assert.False(t, ok)
	assert.Equal(t, Unknown, found)
	assert.ErrorContains(t, Check("cpu"), `"cpu" is no cause; they are unknown, cpu.user, `)
}

func TestNoTwoCausesLookAlike(t *testing.T) {
	taken := map[string]Cause{}
	for c := range Cause(Causes) {
		d := c.Description()
		for _, look := range []string{d.Title, c.State().String() + " shaded by " + d.Shade, c.Words(Facts{})} {
			assert.NotContains(t, taken, look, "%v looks like %v", c, taken[look])
			taken[look] = c
		}
	}
}

func TestAdviceIsForReasonsThatManySpansShare(t *testing.T) {
	tally := Tally{
		{Method: "timing"}:                     11,
		{Method: NotJoined, Reason: Refused}:   20,
		{Method: NotJoined, Reason: Gap}:       19,
		{Method: "process", Reason: Shed}:      25,
		{Method: "process", Reason: Ambiguous}: 25,
	}
	percents := map[Reason]int{}
	for _, advice := range tally.Advice() {
		percents[advice.Reason] = advice.Percent
	}
	assert.Equal(t, map[Reason]int{Refused: 20, Ambiguous: 25}, percents)
}
