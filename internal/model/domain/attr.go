package domain

// The attributes that spans gain. Users script against them: see docs/domain.md.
const (
	AttrEvent       = "domain.event"
	AttrID          = "domain.id"
	AttrDescription = "domain.description"
	AttrInherited   = "domain.inherited"
	AttrSummary     = "domain.summary"

	AttrTriggerEvent = "domain.trigger.event"
	AttrTriggerID    = "domain.trigger.id"

	AttrDeadline    = "domain.deadline_ms"
	AttrWindow      = "domain.window"
	AttrWindowClose = "domain.window.close"

	AttrMissed        = "domain.missed"
	AttrMissKind      = "domain.miss.kind"
	AttrMissBy        = "domain.miss.by_ms"
	AttrMissRootCause = "domain.miss.root_cause"
	AttrMissExplained = "domain.miss.explained"
)
