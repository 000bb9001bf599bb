package judge

// MinConfidence is the confidence below which the root cause is unknown: a verdict must be likelier right than wrong.
const MinConfidence = 0.5

// Shares, each of a duration that its comment names. All are fitted.
const (
	// minExcessShare is how much longer than usual a span must be, for its causes to be weighed against the baseline.
	minExcessShare = 0.2
	// minRootShare is how much of the first link a deeper cause must explain to be the root.
	minRootShare = 0.4
	// minNeighbourShare is how much of its time on the CPU a thread must have been kept from it by others, for
	// them to be the cause. Beside one busy neighbour, the scheduler makes a thread wait as long as it runs.
	minNeighbourShare = 0.85
	// minOwnNodeShare is how much of their cause's time the waits for one file or peer must have, to get a node of their own.
	minOwnNodeShare = 0.2
	// minNodeShare is how much of its parent's time a node off the chain must have. Less is noise.
	minNodeShare = 0.1
)

// Factors for a verdict's confidence. All are fitted.
const (
	// doubtScale turns a verdict's doubts into the chance that it is not right. On the tuning set of testbed/stacks they add up
	// to 7%, and 0.5% of the verdicts are not right. The scale leaves room for four times that on programs that were not tuned on.
	doubtScale = 0.3
	// maxConfidence is that of a verdict with no doubt.
	maxConfidence = 0.99
	// tieConfidence is for a cause that is as large as the next. It rises to 1 for one that is a third larger.
	tieConfidence = 0.8
	// unexplainedPenalty is what a cause loses if as much time has no cause. The loss grows with the square of that time.
	unexplainedPenalty = 0.4
	// outweighedConfidence is for a cause once the time with no cause is larger. It lies below MinConfidence.
	outweighedConfidence = 0.45
	// fewTicksPenalty is what a cause loses that was sampled by no tick. It is divided by one more than the ticks.
	fewTicksPenalty = 0.4
	// uncountedConfidence and uncountedTickPenalty replace 1 and fewTicksPenalty where uncounted syscalls are the next cause.
	uncountedConfidence, uncountedTickPenalty = 0.9, 0.35
)
