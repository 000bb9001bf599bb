package probe

import (
	"bytes"
	"errors"

	"github.com/underspan/underspan/internal/model/record"
)

// OpenWaits lists the waits of the targets' threads that have not ended, as records that end now
// and name no waker. A wait that began before its thread was watched (record.Inherited) lasted at
// least as long as it says, and lacks the descriptor of a poll or a select.
func (p *Probes) OpenWaits() ([]record.Wait, error) {
	p.listing.Lock()
	defer p.listing.Unlock()
	lister, err := p.taskIterator(probesProgListOpen)
	if err != nil {
		return nil, err
	}
	var records bytes.Buffer
	if err := errors.Join(walk(lister, &records), lister.Close()); err != nil {
		return nil, err
	}
	var waits []record.Wait
	for rest := records.Bytes(); len(rest) > 0; {
		var r record.Record
		if r, rest, err = record.Next(rest); err != nil {
			return nil, err
		}
		waits = append(waits, record.Wait{Record: r})
	}
	return waits, nil
}
