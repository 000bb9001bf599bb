package join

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

// worthAdvice is the least percentage of spans that gets advice.
const worthAdvice = 20

var remedies = []Advice{
	{Reason: NoProbes, Text: "Many spans found no timeline: put the ebpf receiver in the pipeline, and give it CAP_BPF and CAP_PERFMON"},
	{Reason: Remote, Text: "Many spans come from other nodes: send them to their own node's collector"},
	{Reason: NotWatched, Text: "Many spans come from processes that are not watched or not known: widen the ebpf receiver's 'targets', " +
		"and where a proxy or another collector passes spans on, have the SDK send process.pid"},
	{Reason: Refused, Text: "Many spans name processes that their sender may not speak for: if it is a relay of yours, list it under causal's 'senders.trusted'"},
	{Reason: Expired, Text: "Many spans lie outside the timeline: raise causal's 'memory.limit_mib' or 'timeline.max_age', and put it before any sampler"},
	{Reason: Gap, Text: "Many spans fall in gaps of the timeline: raise the ebpf receiver's 'buffer_kib', and see whether memory_limiter refuses data"},
	{Reason: Shed, Text: "Many spans are shed for their cost: see `underspan control`, and give the collector more CPU or memory, " +
		"or raise causal's 'cpu_budget' or the ebpf receiver's 'overhead_budget'; small spans inside a request are also shed for their bytes, unless 'explain_all' is set"},
	{Reason: Ambiguous, Text: "Many spans fit more than one thread or none: they may end on another thread than they began on, or run on virtual threads"},
}

// Advice lists what would get more spans explained.
func (t Tally) Advice() (list []Advice) {
	total := t.Total()
	for _, advice := range remedies {
		var n int64
		for outcome, count := range t {
			// A short span that is shed keeps its process, and would have had no verdict.
			if outcome.Reason == advice.Reason && (outcome.Reason != Shed || outcome.Method == None.String()) {
				n += count
			}
		}
		if advice.Percent = int(100 * n / max(1, total)); advice.Percent >= worthAdvice {
			list = append(list, advice)
		}
	}
	return list
}
