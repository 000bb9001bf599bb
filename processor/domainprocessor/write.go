package domainprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/model/domain"
)

// write puts a label on a span, and reports whether it did. A span that an earlier processor
// has labelled stays as it is, since a mix of two labels would be neither.
func write(attributes pcommon.Map, l *domain.Label) bool {
	if _, labelled := attributes.Get(domain.AttrEvent); labelled || l.Event == nil {
		return false
	}
	to := additions{attributes}
	to.text(domain.AttrEvent, l.Event.Name)
	to.text(domain.AttrID, l.Event.ID)
	to.text(domain.AttrDescription, l.Event.Description)
	to.text(domain.AttrSummary, l.Summary)
	if trigger := l.Event.Trigger; trigger != nil {
		to.text(domain.AttrTriggerEvent, trigger.Name)
		to.text(domain.AttrTriggerID, trigger.ID)
	}
	if l.Inherited {
		to.flag(domain.AttrInherited, true)
	}
	t := &l.Timing
	if t.Deadline > 0 {
		to.milliseconds(domain.AttrDeadline, t.Deadline)
	}
	to.text(domain.AttrWindow, t.Window)
	if !t.Close.IsZero() {
		to.text(domain.AttrWindowClose, t.Close.Format(time.RFC3339Nano))
	}
	if t.Judged {
		to.flag(domain.AttrMissed, t.Miss.Kind != "")
	}
	if t.Miss.Kind != "" {
		to.text(domain.AttrMissKind, string(t.Miss.Kind))
		to.milliseconds(domain.AttrMissBy, t.Miss.By)
		to.text(domain.AttrMissRootCause, t.Miss.RootCause)
		to.flag(domain.AttrMissExplained, t.Miss.Explained)
	}
	return true
}

// additions never replaces a value: an application may have a domain.id of its own.
type additions struct{ attributes pcommon.Map }

func (a additions) lacks(key string) bool {
	_, has := a.attributes.Get(key)
	return !has
}

func (a additions) text(key, value string) {
	if value != "" && a.lacks(key) {
		a.attributes.PutStr(key, value)
	}
}

func (a additions) flag(key string, value bool) {
	if a.lacks(key) {
		a.attributes.PutBool(key, value)
	}
}

func (a additions) milliseconds(key string, d time.Duration) {
	if a.lacks(key) {
		a.attributes.PutDouble(key, float64(d)/float64(time.Millisecond))
	}
}
