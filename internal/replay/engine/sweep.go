package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Sweep replays a plan under one seed after another, starting from the plan's own. It returns the
// first seed whose outcome differs from the outcome with no seed, and says how. It returns zero if
// no seed does.
func Sweep(ctx context.Context, file io.ReadSeeker, plan Plan, runs int, statusOnly bool) (seed uint64, how string, err error) {
	run := func(seed uint64) (*Result, error) {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return nil, fmt.Errorf("a sweep reads the recording many times: %w", err)
		}
		seeded := plan
		seeded.Seed = seed
		return Run(ctx, file, seeded, nil, nil)
	}
	usual, err := run(0)
	if err != nil {
		return 0, "", err
	} else if usual.Divergence != "" {
		return 0, "", errors.New("the replay diverges even with no delays: " + usual.Divergence)
	}
	for i := range uint64(runs) {
		seed := max(plan.Seed, 1) + i
		r, err := run(seed)
		switch {
		case err != nil:
			return 0, "", err
		case r.Divergence != "":
			return seed, "it diverged " + r.Divergence, nil
		case r.After.Status != usual.After.Status:
			return seed, fmt.Sprintf("the exit status is %d; expected %d", r.After.Status, usual.After.Status), nil
		}
		if how := Difference(usual.responses(), r.responses()); how != "" {
			return seed, "among the responses, " + how, nil
		}
		if how := Difference(usual.After.Stdout, r.After.Stdout); how != "" && !statusOnly {
			return seed, "in stdout, " + how, nil
		}
	}
	return 0, "", nil
}

// responses returns the first line of each response that a window's service gave. A sweep compares
// those, since a window has no exit status.
func (r *Result) responses() (text []byte) {
	for _, request := range r.Requests {
		if r.Window && request.Served {
			text = fmt.Appendln(text, request.Line+":", request.After.Line)
		}
	}
	return text
}
