package join

// A sender chooses its spans' times and parents, and so what they cost. The client and the
// timeline's writer both wait meanwhile, so each request has an allowance.
const (
	// MaxWork is that allowance, in slices of the timeline.
	MaxWork = 2_000_000
	// A step from one span or process to another is this much cheaper than a slice.
	stepsPerSlice = 8
)

// Begin gives the batch a new allowance, for all the resources of one request.
func (b *Batch) Begin() { b.steps = 0 }

// Charge counts work of the caller's, in slices.
func (b *Batch) Charge(slices int) { b.steps += stepsPerSlice * slices }

// Exhausted reports whether the request has had its allowance.
func (b *Batch) Exhausted() bool { return b.steps > stepsPerSlice*MaxWork }
