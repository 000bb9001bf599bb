package rows

// mostTries bounds the writes that go into finding the bad rows of one list. It
// is enough for ten of them among ten thousand.
const mostTries = 256

// Sift writes rows. If the database blames their values, it writes each half apart,
// and so on down to the rows that are refused. A list that is bad throughout is
// given up on after a while. Any other error is returned.
func Sift[R any](b *Batch, list []R, blamesRow func(error) bool, write func([]R) error) error {
	pending := [][]R{list}
	for tries := 1; len(pending) > 0; tries++ {
		part := pending[0]
		pending = pending[1:]
		switch err := write(part); {
		case err == nil:
		case !blamesRow(err):
			return err
		case len(part) > 1 && tries+len(pending) < mostTries:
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
