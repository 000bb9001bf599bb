package rows

import (
	"context"
	"time"
)

// maxTries bounds the writes that go into finding the bad rows of one list. It
// is enough for a hundred bad rows among ten thousand.
const maxTries = 2048

// Sift writes rows. If the database blames their values, it writes each half apart,
// and so on down to the rows that are refused. It gives up on the parts that still fail
// before it would run out of tries or of time, since a retry would only begin again. Any
// other error is returned.
func Sift[R any](ctx context.Context, b *Batch, list []R, blamesRow func(error) bool, write func([]R) error) error {
	pending, began := [][]R{list}, time.Now()
	deadline, hasDeadline := ctx.Deadline()
	for tries := 1; len(pending) > 0; tries++ {
		part := pending[0]
		pending = pending[1:]
		err := write(part)
		// Half of the time is left for the batch's other lists.
		needed := time.Since(began) / time.Duration(tries) * time.Duration(tries+len(pending)+2)
		switch {
		case err == nil:
		case !blamesRow(err):
			return err
		case len(part) > 1 && tries+len(pending) < maxTries && (!hasDeadline || 2*needed < deadline.Sub(began)):
			pending = append(pending, part[:len(part)/2], part[len(part)/2:])
		default:
			for range part {
				b.Refuse(Rejected)
			}
			b.Rejection = err
		}
	}
	return nil
}
