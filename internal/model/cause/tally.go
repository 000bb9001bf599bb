package cause

// NotJoined is the Method of a span for which no process was found.
const NotJoined = "none"

// Outcome is how a span was joined, in the words of its attributes.
type Outcome struct {
	Method string
	Reason Reason
}

// Tally counts spans by their outcome.
type Tally map[Outcome]int64

// Total is the number of spans.
func (t Tally) Total() (n int64) {
	for _, count := range t {
		n += count
	}
	return n
}

// Advice is what to do about a reason that many spans share.
type Advice struct {
	Reason  Reason `json:"reason"`
	Percent int    `json:"percent"`
	Text    string `json:"text"`
}

// minAdvicePercent is the least percentage of spans that gets advice.
const minAdvicePercent = 20

// Advice lists what would get more spans explained.
func (t Tally) Advice() (list []Advice) {
	total := t.Total()
	for _, row := range Reasons {
		var n int64
		for outcome, count := range t {
			// A short span that is shed keeps its process, and would have had no verdict.
			if outcome.Reason == row.Reason && (outcome.Reason != Shed || outcome.Method == NotJoined) {
				n += count
			}
		}
		if percent := int(100 * n / max(1, total)); percent >= minAdvicePercent {
			list = append(list, Advice{Reason: row.Reason, Percent: percent, Text: row.Advice})
		}
	}
	return list
}
