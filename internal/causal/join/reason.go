package join

// Reason is why a span has no states or no verdict.
type Reason string

// The reasons.
const (
	NoProbes   Reason = "no_probes"
	NotWatched Reason = "not_watched"
	Remote     Reason = "remote"
	Expired    Reason = "expired"
	Gap        Reason = "gap"
	Shed       Reason = "shed"
	Ambiguous  Reason = "ambiguous"
	Refused    Reason = "refused"
)

// Meaning puts a reason into a sentence. It is empty for one that this release does not know.
func (r Reason) Meaning() string { return meanings[r] }

var meanings = map[Reason]string{
	NoProbes:   "No kernel probes were on its process then: they were not yet loaded, or were switched off",
	NotWatched: "The process was no target, or could not be identified",
	Remote:     "The span came from another node",
	Expired:    "Its times are invalid, or it came after its timeline was gone",
	Gap:        "Kernel records were lost or late, or the clock was stepped",
	Shed:       "Detail was left out for its cost",
	Ambiguous:  "The evidence fits several threads, or singles out no cause",
	Refused:    "Its sender may not speak for the process that it names",
}
