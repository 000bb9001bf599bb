package causalprocessor

import "github.com/underspan/underspan/internal/causal/join"

// An entry span is the one by which a request came into its service, and every other span is an inner span. When
// a budget is short, inner spans go without their verdicts first. Each check is made as early as its facts are known,
// because the earlier a span is skipped, the more time is saved:
//
//   - before a tree of spans is visited, skipInnerTree skips all its inner spans if time or memory is short;
//   - before a span's waits are followed, visit skips it if verdicts are bare and it onlyWraps a slow child;
//   - once its verdict is known, writeVerdict skips it if there are no bytes for even a bare one.

// skipInner leaves an inner span without its verdict, and frees the bytes that were set aside for that. The span
// says that it was shed, unless repeats is set: then its verdict would only have repeated that of a span inside it.
func (e *explainer) skipInner(i int, repeats bool) {
	c := &e.choices[i]
	c.visited, c.shed = true, !repeats
	if c.slow && e.isJudged(i) {
		e.bytes.inner--
	}
}

// skipInnerTree skips the inner spans among a span and its long descendants. It stops at a nested entry span.
func (e *explainer) skipInnerTree(i, depth int) {
	c := &e.choices[i]
	if c.visited || c.isEntry && depth > 0 {
		return
	}
	if !c.isEntry {
		e.skipInner(i, e.onlyWraps(i))
	}
	for child := c.firstChild; child > 0 && depth < join.MaxDepth; child = e.choices[child-1].nextSibling {
		e.skipInnerTree(child-1, depth+1)
	}
}

// onlyWraps reports whether an inner span spent nearly all its time in one slow child on the same thread or
// goroutine, as middleware does. It predicts from the spans' times alone what recordWait finds from the verdicts:
// that the span's verdict would repeat its child's.
func (e *explainer) onlyWraps(i int) bool {
	m := &e.batch.Matches[i]
	if e.choices[i].isEntry || m.Method <= join.ByProcess || e.batch.Spans[i].Kind == join.Client {
		return false
	}
	for child := e.choices[i].firstChild; child > 0; child = e.choices[child-1].nextSibling {
		inner := &e.batch.Matches[child-1]
		if e.choices[child-1].slow && inner.Method > join.ByProcess && inner.Actor.Is(m.Actor) && 10*inner.Clip(m.Interval).Duration() >= 9*m.Duration() {
			return true
		}
	}
	return false
}
