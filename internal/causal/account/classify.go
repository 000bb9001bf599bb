package account

import (
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Classify says why a thread blocked, by the record of its wait alone.
func Classify(t *timeline.Timeline, w record.Wait) cause.Cause {
	a := Account{Timeline: t, table: t.Syscalls}
	why, _ := a.classify(w)
	return why
}
