// Package recording is the format of a recorded run: a header, then records in
// any order, then an end.
//
// Only Header, Stream, Event and End are needed to describe a program's conversations, which is all
// that a recorder outside the program can see. The other records make a replay exact. Every record
// stands alone, and Marshal gives it as a kind and bytes, so a database can keep one record in each
// row.
package recording

import "time"

// Time counts from the start of the recording.
type Time = time.Duration

// Kind numbers a type of record. The numbers are part of the format.
type Kind uint8

// A Record is a pointer to one of this file's structs.
type Record interface {
	// fields visits the fields in the format's order. New fields go at the end.
	fields(c *codec) Kind
}

// Clocks is how many of the kernel's clock ids a Header has room for.
const Clocks = 12

// StandardNames are the names of the streams on descriptors 0 to 2.
var StandardNames = [3]string{"stdin", "stdout", "stderr"}

// Header says what ran, and how it was started.
type Header struct {
	Arch     string
	Path     string
	Args     []string
	Env      []string
	Dir      string
	PID      int
	UID, GID int
	Groups   []int
	Umask    int
	// Clocks holds each clock's reading at the start, in nanoseconds, by its id.
	Clocks []int64
	// Stdio names descriptors 0 to 2. Descriptors that were one file share a name.
	Stdio []string
	// StdinPath is set if standard input was a file, open at StdinOffset.
	StdinPath   string
	StdinOffset int64
	// Redacted is set if a pattern may have turned bytes into Filler.
	Redacted bool
	// Window is set if the program was running already, and only its traffic was recorded.
	Window bool
}

func (h *Header) fields(c *codec) Kind {
	text(c, &h.Arch, &h.Path, &h.Dir, &h.StdinPath)
	list(c, &h.Args, text)
	list(c, &h.Env, text)
	list(c, &h.Stdio, text)
	number(c, &h.PID, &h.UID, &h.GID, &h.Umask)
	list(c, &h.Groups, number)
	list(c, &h.Clocks, number)
	number(c, &h.StdinOffset)
	flag(c, &h.Redacted, &h.Window)
	return 1
}

// Role says how a stream came to be.
type Role uint8

// The roles.
const (
	Dialed   Role = iota // the program connected to Name
	Accepted             // a client connected to Name
	Datagram             // bound to Name, or else first sent to it
	Standard             // stdin, stdout or stderr
	Pseudo               // one opening of a file of /proc or /sys
)

// Stream is one conversation with the outside.
type Stream struct {
	ID      int
	Time    Time
	Role    Role
	Name    string
	Process int
	// Local and Peer are socket addresses, as the kernel lays them out. The Local
	// of a Pseudo file is its path without symbolic links.
	Local, Peer []byte
	// Pending is set if connect returned before the outcome was known.
	Pending bool
	// Internal is set if the other end was recorded too. Such a stream has no payload.
	Internal bool
	// Omitted is set if a rule left the payload out.
	Omitted bool
	// These are set only in a window. Midway is set if the stream's connect is not in the window. A
	// Reusable stream is one exchange that any connection to the peer may repeat. A stream that
	// carried Telemetry has no payload. Streams from before the window have negative times.
	Midway, Reusable, Telemetry bool
}

func (s *Stream) fields(c *codec) Kind {
	number(c, &s.ID, &s.Process)
	number(c, &s.Time)
	number(c, &s.Role)
	text(c, &s.Name)
	blob(c, &s.Local, &s.Peer)
	flag(c, &s.Pending, &s.Internal, &s.Omitted, &s.Midway, &s.Reusable, &s.Telemetry)
	return 2
}

// Op is what happened on a stream.
type Op uint8

// The operations.
const (
	Received  Op = iota // Data or Errno; with neither, the end of the stream
	Sent                // Data or Errno
	Connected           // or failed to, with Errno
	Shutdown            // the program ended its half
	Closed
)

// Event is one thing that happened on a stream. Received bytes have the earliest time at which they
// are known to have been in the socket.
type Event struct {
	Stream int
	Time   Time
	Op     Op
	Data   []byte
	Errno  int
	// From is the source of a datagram.
	From []byte
	// Offset is the place in a Pseudo file.
	Offset int64
	// Unread is set on bytes that reached the socket, and that the program never read.
	Unread bool
	// Full is set on a send that the socket had too little room for.
	Full bool
}

func (e *Event) fields(c *codec) Kind {
	number(c, &e.Stream, &e.Errno)
	number(c, &e.Time)
	number(c, &e.Op)
	blob(c, &e.Data, &e.From)
	number(c, &e.Offset)
	flag(c, &e.Unread, &e.Full)
	return 3
}

// Content says what a File holds of a regular file's bytes.
type Content uint8

// The kinds of content.
const (
	Unopened  Content = iota // the program only looked at the file
	Embedded                 // Data holds the bytes from Offset on
	Installed                // a system's program or library, known by Size and Sum
	LeftOut                  // by a rule, or for its size
)

// File is the state of a path, free of symbolic links, before the program touched it. A File with a
// Time is a change that an outsider made. A large file takes several records.
type File struct {
	Path string
	Time Time
	// Mode is st_mode, and zero if there was no such file.
	Mode     uint32
	UID, GID int
	Size     int64
	Modified int64
	Target   string
	Content  Content
	Sum      uint32
	Offset   int64
	Data     []byte
}

func (f *File) fields(c *codec) Kind {
	text(c, &f.Path, &f.Target)
	number(c, &f.Time)
	number(c, &f.Mode, &f.Sum)
	number(c, &f.UID, &f.GID)
	number(c, &f.Size, &f.Modified, &f.Offset)
	number(c, &f.Content)
	blob(c, &f.Data)
	return 4
}

// Answer is what the kernel said to a question that changes nothing.
type Answer struct {
	// Asker is the id of a process; for random bytes, of an actor.
	Asker    int
	Question string
	Result   int64
	Data     []byte
}

func (a *Answer) fields(c *codec) Kind {
	number(c, &a.Asker)
	text(c, &a.Question)
	number(c, &a.Result)
	blob(c, &a.Data)
	return 5
}

// Step says when an actor made a call. An actor is a thread, or a whole process
// where work moves freely between threads, as in Go.
type Step struct {
	Actor int
	Key   uint32
	Time  Time
	// Took is how long the call lasted, if Polled is set.
	Took                    time.Duration
	Clock, Polled, TimedOut bool
	// Deterministic is set on calls that the program makes however its threads interleave.
	Deterministic bool
}

func (s *Step) fields(c *codec) Kind {
	number(c, &s.Actor)
	number(c, &s.Key)
	number(c, &s.Time, &s.Took)
	flag(c, &s.Deterministic, &s.Clock, &s.Polled, &s.TimedOut)
	return 6
}

// Task is a thread or process that an actor started.
type Task struct {
	ID, Parent int
	Thread     bool
}

func (t *Task) fields(c *codec) Kind {
	number(c, &t.ID, &t.Parent)
	flag(c, &t.Thread)
	return 7
}

// Signal is a signal that came from outside the program.
type Signal struct {
	Time            Time
	Process, Number int
	Info            []byte
}

func (s *Signal) fields(c *codec) Kind {
	number(c, &s.Time)
	number(c, &s.Process, &s.Number)
	blob(c, &s.Info)
	return 8
}

// Note names something that the program did and a replay cannot repeat.
type Note struct{ Text string }

func (n *Note) fields(c *codec) Kind {
	text(c, &n.Text)
	return 9
}

// End closes a recording. A file without an End was cut short.
type End struct {
	Time Time
	// Status is the exit status, or 128 plus the signal.
	Status int
	// Incomplete says why records are missing, if any are.
	Incomplete string
}

func (e *End) fields(c *codec) Kind {
	number(c, &e.Time)
	number(c, &e.Status)
	text(c, &e.Incomplete)
	return 10
}

// Mark is a span whose verdict caused a window to be saved.
type Mark struct {
	TraceID  string
	From, To Time
}

func (m *Mark) fields(c *codec) Kind {
	text(c, &m.TraceID)
	number(c, &m.From, &m.To)
	return 11
}

func blank(kind Kind) Record {
	switch kind {
	case 1:
		return new(Header)
	case 2:
		return new(Stream)
	case 3:
		return new(Event)
	case 4:
		return new(File)
	case 5:
		return new(Answer)
	case 6:
		return new(Step)
	case 7:
		return new(Task)
	case 8:
		return new(Signal)
	case 9:
		return new(Note)
	case 10:
		return new(End)
	case 11:
		return new(Mark)
	}
	return nil
}
