package record

const (
	sightingSize = 56

	sightingPrompt  = 1
	sightingOwns    = 2
	sightingRoaming = 4
	sightingSending = 8
)

// Event is what a goroutine was seen to have done.
type Event uint8

// The events of a sighting.
const (
	Arrived Event = iota + 1
	Left
	Passed // it came and went between two looks
	Stays
	Readied // by Readier, which has the thread
)

// Park is why a goroutine is off its thread.
type Park uint8

// The reasons, which are the same for every Go release.
const (
	ParkUnknown Park = iota
	ParkNetwork
	ParkSleep
	ParkLock
	ParkChannel
	ParkGC
	ParkRunnable
	ParkDead
)

// Goroutine is a goroutine's id.
type Goroutine uint64

// Sighting says that a goroutine came to a thread or left it, at some moment in
// the stretch from Start to End: the time between two looks at that thread.
type Sighting struct{ Record }

// Event is what the goroutine did.
func (s Sighting) Event() Event { return Event(s.detail()) }

// Prompt reports whether it arrived at the stretch's very end, or left at its very start.
func (s Sighting) Prompt() bool { return s.flags()&sightingPrompt != 0 }

// Owns reports whether no other goroutine has a claim to the stretch.
func (s Sighting) Owns() bool { return s.flags()&sightingOwns != 0 }

// Roaming reports whether it may have run on another thread than the record's.
func (s Sighting) Roaming() bool { return s.flags()&sightingRoaming != 0 }

// Sending reports whether Socket was full, not empty.
func (s Sighting) Sending() bool { return s.flags()&sightingSending != 0 }

// Goroutine is the one that was seen.
func (s Sighting) Goroutine() Goroutine { return Goroutine(le.Uint64(s.Record[32:])) }

// Due is when the sleep ends, for ParkSleep, or the first timer among the channels,
// for ParkChannel. It is 0 if there is none, and before Go 1.23.
func (s Sighting) Due() Time { return Time(min(le.Uint64(s.Record[40:]), uint64(MaxTime))) }

// Socket is the one that the goroutine found empty, for ParkNetwork, or 0.
func (s Sighting) Socket() Object { return Object(le.Uint64(s.Record[40:])) }

// Readier is the goroutine that woke it, for Readied.
func (s Sighting) Readier() Goroutine { return Goroutine(le.Uint64(s.Record[40:])) }

// Park is why the goroutine left; for an arrival, why it last parked.
func (s Sighting) Park() Park { return Park(s.Record[48]) }

// Switches counts, modulo 256, how often the goroutine has stopped running. It
// shows whether it ran unseen between two sightings.
func (s Sighting) Switches() uint8 { return s.Record[49] }
