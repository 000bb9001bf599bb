package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// summed charges a piece of a sum. Each part is judged by its record as any slice is, and the
// resulting time is then scaled to what the part stands for.
func (a *Account) summed(p *lane.Piece) {
	sum := record.Sum{Record: p.Slice}
	var total time.Duration
	for part := range sum.Parts() {
		total += part.Time
	}
	share := float64(p.Duration()) / float64(max(total, sum.Duration()))
	if sum.Blocks() && float64(p.Duration()) < minSumShare*float64(sum.Duration()) {
		return // the piece may have had any of the parts
	}
	for part := range sum.Parts() {
		a.sum = scaledPart{piece: p}
		a.part[0] = lane.Piece{Interval: timeline.Of(part.Record), Thread: p.Thread, Slice: part.Record, Rule: p.Rule}
		piece := &a.part[0]
		if part.Kind == record.OnCPU {
			a.ranInSum(piece, part, share)
			continue
		}
		if runnable := (record.Wait{Record: part.Record}).Runnable(); part.Kind == record.Blocked {
			piece.To = runnable
		} else {
			piece.From = runnable
		}
		a.sum.scale = share * float64(part.Time) / float64(max(1, piece.Duration()))
		a.waited(a.part[:], 0)
	}
	a.sum = scaledPart{}
}

// ranInSum charges a share of a sum's runs.
func (a *Account) ranInSum(p *lane.Piece, part record.Part, share float64) {
	ticks := int(share * float64(part.Ticks))
	a.Ticks += ticks
	a.sum.scale = share * float64(part.Time) / float64(max(1, p.Duration()))
	if (record.Run{Record: part.Record}).InGC() {
		a.GCTicks += ticks
		a.charge(cause.Runtime, Entry{Time: p.Duration(), Cause: cause.RuntimeGC, Doubt: p.Rule.Doubt(), Thread: p.Thread})
		return
	}
	a.ran(p)
	a.Timed = false // the calls have been counted for the record alone
}

// scaledPart is the part of a sum that is being charged. Its piece is nil while none is.
type scaledPart struct {
	piece *lane.Piece
	scale float64
}

// stallsOf is stalls for a piece of a run. A run that adds up a sum's runs gets its part of the whole sum's stalls.
func (a *Account) stallsOf(p *lane.Piece) (stolen, reclaiming time.Duration, cgroup record.Object) {
	if a.sum.piece == nil {
		return stalls(p.Thread, p.Interval)
	}
	stolen, reclaiming, cgroup = stalls(p.Thread, a.sum.piece.Interval)
	part := func(d time.Duration) time.Duration {
		return min(p.Duration(), time.Duration(float64(d)/max(1, a.sum.scale)))
	}
	return part(stolen), part(reclaiming), cgroup
}
