package domain

import (
	"regexp"

	"github.com/underspan/underspan/internal/base/units"
)

// minSubject is the bytes of a summary that the event's description keeps, however long the verdict
// is.
const minSubject = 72

// optionalDetails are removed in turn from a sentence that is too long: pids, the addresses of
// named peers, and directories. causal.summary still has them.
var optionalDetails = []struct {
	pattern *regexp.Regexp
	rest    string
}{
	{regexp.MustCompile(` \(pid \d+\)`), ""},
	{regexp.MustCompile(` at \S*[^\s,]`), ""},
	{regexp.MustCompile(` (?:/|\.\.\.)\S*/(\S)`), " $1"},
}

// summarize returns the sentence of domain.summary. It relies on a verdict's summary beginning with
// its time, as in "38 of 84 ms: ...".
func summarize(l *Label, s *Span, v Verdict) string {
	miss := l.Timing.Miss
	if miss.Kind == "" && v.RootCause == "" {
		return ""
	}
	var outcome, verdict string
	switch miss.Kind {
	case LateStart:
		outcome = " began " + units.Overrun(s.Start.Sub(l.Timing.Close)) + " after window " + l.Timing.Window + " closed"
	case MissedDeadline:
		outcome = " missed its " + units.Overrun(l.Timing.Deadline) + " deadline by " + units.Overrun(miss.By)
	case MissedWindow:
		outcome = " missed window " + l.Timing.Window + " by " + units.Overrun(miss.By)
	}
	switch {
	case miss.Kind == LateStart:
	case !v.named() && miss.Kind != "":
		outcome += "; the cause is unknown"
	case !v.named() && s.timed():
		outcome = " took " + units.Overrun(s.End.Sub(s.Start)) + "; the cause is unknown"
	case !v.named():
		return ""
	default:
		verdict = v.Summary
		if verdict == "" {
			verdict = units.Overrun(v.Impact) + " on " + v.RootCause
		}
		if miss.Explained {
			outcome += " because it"
		} else if miss.Kind != "" {
			outcome += ", only partly because it"
		}
		outcome += " spent "
	}

	subject := l.Event.Description
	if l.Inherited {
		subject = "a step of " + subject
	}
	if l.Event.Trigger != nil {
		subject += ","
	}
	room := maxValue - len(outcome)
	for _, detail := range optionalDetails {
		if len(subject)+len(verdict) > room {
			verdict = detail.pattern.ReplaceAllString(verdict, detail.rest)
		}
	}
	subject = shorten(subject, max(minSubject, room-len(verdict)))
	return subject + outcome + shorten(verdict, room-len(subject))
}
