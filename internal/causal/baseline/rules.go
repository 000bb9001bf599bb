package baseline

import "time"

// All of these are fitted.
const (
	// Block is the number of spans after which a baseline is usable.
	Block = 30

	// A baseline rises to a new level over about riseBlocks, and over no less than riseTime.
	// So an incident that is shorter than that does not become the usual.
	riseBlocks = 8
	riseTime   = 10 * time.Minute
	// dropShare is the share of a baseline below which a block's median replaces it at once. The earlier blocks were a cold start.
	dropShare = 2.0 / 3
	// noiseShare is the share of a baseline up to which a higher median is noise, and is averaged in.
	noiseShare = 1.25
	// maxDriftShare is how far the duration of the usual breakdown may lie from the usual duration, before it is learnt anew.
	maxDriftShare = 0.25

	// An operation may have maxTries spans joined for its lacking breakdowns, and triesPerBlock more for each block of its spans.
	maxTries, triesPerBlock = 1024, 1
	// maxSkipped bounds the sampled spans that one later span stands for.
	maxSkipped = 4095
)
