package cause

// Reason is why a span has no states or no verdict. It is the value of causal.unexplained,
// so a stored span may have one that this release does not know.
type Reason string

// The reasons.
const (
	NoProbes   Reason = "no_probes"
	Remote     Reason = "remote"
	NotWatched Reason = "not_watched"
	Refused    Reason = "refused"
	Expired    Reason = "expired"
	Gap        Reason = "gap"
	Shed       Reason = "shed"
	Ambiguous  Reason = "ambiguous"
)

// ReasonRow is one reason in the table.
type ReasonRow struct {
	Reason Reason
	// Meaning explains the reason in the terminal and in reports, and Doc in the docs, as Markdown.
	Meaning, Doc string
	// Hint tells the reader of one span in the dashboard what happened, and what to do.
	Hint string
	// Advice is logged, and shown by `underspan doctor`, when many spans share the reason.
	Advice string
}

// Reasons is the table of reasons, in the order in which advice is given. It must not be changed at run time.
var Reasons = []ReasonRow{
	{
		Reason:  NoProbes,
		Meaning: "No kernel probes were on its process then: they were not yet loaded, or were switched off",
		Doc:     "The probes were not on its process then: there are none, they or its process were not yet attached, or the kill switch was thrown",
		Hint:    "There was no timeline, or the kill switch was thrown. Run underspan doctor on its node.",
		Advice:  "Many spans found no timeline: put the ebpf receiver in the pipeline, and give it CAP_BPF and CAP_PERFMON",
	},
	{
		Reason:  Remote,
		Meaning: "The span came from another node",
		Doc:     "It comes from another node",
		Hint:    "It came from another node. Send spans to their own node's collector.",
		Advice:  "Many spans come from other nodes: send them to their own node's collector",
	},
	{
		Reason:  NotWatched,
		Meaning: "The process was no target, or could not be identified",
		Doc:     "Its process is no target, or could not be identified",
		Hint:    "Its process is no target, or could not be identified. Widen the ebpf receiver's targets.",
		Advice: "Many spans come from processes that are not watched or not known: widen the ebpf receiver's 'targets', " +
			"and where a proxy or another collector passes spans on, have the SDK send process.pid",
	},
	{
		Reason:  Refused,
		Meaning: "Its sender may not speak for the process that it names",
		Doc:     "Its sender [may not speak for](security.md#who-may-name-a-process) the process that it names",
		Hint:    "Its sender may not speak for the process that it names. If that is a relay of yours, list it under causal's senders.trusted.",
		Advice:  "Many spans name processes that their sender may not speak for: if it is a relay of yours, list it under causal's 'senders.trusted'",
	},
	{
		Reason:  Expired,
		Meaning: "Its times are invalid, or its history was gone or too coarse when it came",
		Doc:     "Its times are invalid or in the future, or the timeline no longer reaches back to it, or not in enough detail",
		Hint:    "It began before the history that its collector held, or its times are wrong. Health or underspan doctor there says whether memory is short.",
		Advice: "Many spans lie outside the timeline: if `underspan doctor` or Health says that memory is short, raise causal's 'memory.limit_mib'; " +
			"if not, they are older than 'timeline.max_age' or their times are wrong, so put causal before any sampler, and check the senders' clocks",
	},
	{
		Reason:  Gap,
		Meaning: "Kernel records were lost or late, or the clock was stepped",
		Doc:     "Records were lost, the timeline was late, or the wall clock was stepped",
		Hint:    "Kernel records were lost or late, or the clock was stepped. Raise the ebpf receiver's buffer_kib.",
		Advice:  "Many spans fall in gaps of the timeline: raise the ebpf receiver's 'buffer_kib', and see whether memory_limiter refuses data",
	},
	{
		Reason:  Shed,
		Meaning: "Detail was left out for its cost",
		Doc:     "Its detail was [left out for its cost](overhead.md), or there was no [time or memory](overhead.md#explaining) to explain it, or no [room](#brief-verdicts) for its verdict",
		Hint:    "Its detail was left out for its cost. Raise the ebpf receiver's overhead_budget.",
		Advice: "Many spans are shed for their cost: see `underspan control`, and give the collector more CPU or memory, " +
			"or raise causal's 'cpu_budget' or the ebpf receiver's 'overhead_budget'; small spans inside a request are also shed for their bytes, unless 'explain_all' is set",
	},
	{
		Reason:  Ambiguous,
		Meaning: "The evidence fits several threads, or singles out no cause",
		Doc:     "The evidence fits several threads, or singles out no cause",
		Hint:    "The evidence fits several threads, or singles out no cause.",
		Advice:  "Many spans fit more than one thread or none: they may end on another thread than they began on, or run on virtual threads",
	},
}

// Meaning puts a reason into a sentence. It is empty for a reason that this release does not know.
func (r Reason) Meaning() string {
	for i := range Reasons {
		if Reasons[i].Reason == r {
			return Reasons[i].Meaning
		}
	}
	return ""
}
