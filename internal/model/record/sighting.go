package record

import (
	"github.com/underspan/underspan/internal/model/record/layout"
)

// Event is what a goroutine was seen to have done.
type Event uint8

// The events of a sighting.
const (
	Arrived Event = layout.GoroutineArrived
	Left    Event = layout.GoroutineLeft
	Passed  Event = layout.GoroutinePassed // the goroutine came and went between two looks at the thread
	Stays   Event = layout.GoroutineStays
	Readied Event = layout.GoroutineReadied // Readier, which runs on the thread, woke the goroutine
	Expires Event = layout.GoroutineExpires // the goroutine waits on a context, whose deadline is Due
	Freed   Event = layout.GoroutineFreed   // something was taken from the full channel that it waited to send to
)

// IsAboutWait reports whether the event only tells of a goroutine's wait, and not that the goroutine ran.
func (e Event) IsAboutWait() bool { return e == Readied || e == Expires || e == Freed }

// Awaits is the set of the kinds of channel that a goroutine waits on.
type Awaits uint8

// The kinds. A signal is an unbuffered chan struct{} that the goroutine receives from, such as a context's.
const (
	AwaitsTimer        Awaits = layout.AwaitsTimer
	AwaitsSignal       Awaits = layout.AwaitsSignal
	AwaitsSecondSignal Awaits = layout.AwaitsSecondSignal
	AwaitsRoom         Awaits = layout.AwaitsRoom  // to send to a buffered channel that is full
	AwaitsOther        Awaits = layout.AwaitsOther // any other channel, or more of them than the probes read
	AwaitsToken        Awaits = layout.AwaitsToken // one of those is a buffered chan struct{} that is empty
)

// IsForStream reports whether the channels are those of a gRPC call at its connection's limit of streams: a token, and the signals
// that the call is cancelled or the connection ends. An answer comes by a signal or by a channel of values.
func (a Awaits) IsForStream() bool { return a&AwaitsToken != 0 && a&AwaitsSecondSignal != 0 }

// Park is why a goroutine is off its thread.
type Park uint8

// The reasons, which are the same for every Go release.
const (
	ParkUnknown  Park = layout.ParkUnknown
	ParkNetwork  Park = layout.ParkNetwork
	ParkSleep    Park = layout.ParkSleep
	ParkLock     Park = layout.ParkLock
	ParkChannel  Park = layout.ParkChannel
	ParkGC       Park = layout.ParkGC
	ParkRunnable Park = layout.ParkRunnable
	ParkDead     Park = layout.ParkDead
)

// Goroutine is a goroutine's id, or in a JVM a virtual thread's.
type Goroutine uint64

// Sighting says that a goroutine came to a thread or left it, at some moment from
// Start to End. That stretch is the time between two looks: a probe looks at which
// goroutine a thread runs only at some events.
type Sighting struct{ Record }

// Event is what the goroutine did.
func (s Sighting) Event() Event { return Event(s.detail()) }

// Prompt reports whether the goroutine arrived at the stretch's very end, or left at its very start.
func (s Sighting) Prompt() bool { return s.flags()&layout.SightingPrompt != 0 }

// Owns reports whether no other goroutine can have run on the thread in the stretch.
func (s Sighting) Owns() bool { return s.flags()&layout.SightingOwns != 0 }

// Roaming reports whether the goroutine may have run on another thread than the record's.
func (s Sighting) Roaming() bool { return s.flags()&layout.SightingRoaming != 0 }

// Late reports whether the goroutine was only found parked, and may have run before the stretch instead of in it.
func (s Sighting) Late() bool { return s.flags()&layout.SightingLate != 0 }

// Awaits is what the goroutine left to wait on, for ParkChannel. It is 0 if that is not known, as before Go 1.23.
func (s Sighting) Awaits() Awaits { return Awaits(s.Record[layout.AtGoroutineAwaits]) }

// Sending reports whether Socket was full, not empty.
func (s Sighting) Sending() bool { return s.flags()&layout.SightingSending != 0 }

// Goroutine is the id of the goroutine that was seen.
func (s Sighting) Goroutine() Goroutine { return Goroutine(le.Uint64(s.Record[layout.AtGoroutineID:])) }

// Due is when the sleep ends, for ParkSleep, or the first timer among the channels,
// for ParkChannel. It is 0 if there is none, and before Go 1.23.
func (s Sighting) Due() Time {
	return Time(min(le.Uint64(s.Record[layout.AtGoroutineObject:]), uint64(MaxTime)))
}

// Socket is the socket that the goroutine found empty, for ParkNetwork, or 0.
func (s Sighting) Socket() Object { return Object(le.Uint64(s.Record[layout.AtGoroutineObject:])) }

// Readier is the goroutine that woke Goroutine, for Readied.
func (s Sighting) Readier() Goroutine {
	return Goroutine(le.Uint64(s.Record[layout.AtGoroutineObject:]))
}

// Park is why the goroutine left; for an arrival, why it last parked.
func (s Sighting) Park() Park { return Park(s.Record[layout.AtGoroutinePark]) }

// Switches counts, modulo 256, how often the goroutine has stopped running. It
// shows whether it ran unseen between two sightings.
func (s Sighting) Switches() uint8 { return s.Record[layout.AtGoroutineSwitches] }
