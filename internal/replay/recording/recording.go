package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Recording is all the records of a file, in memory.
type Recording struct {
	Header
	End           End
	Conversations []*Conversation
	Files         []*File
	Answers       []*Answer
	Steps         []*Step
	Tasks         []*Task
	Signals       []*Signal
	Notes         []*Note
	Marks         []*Mark
}

// Conversation is a stream with its events, in the order of their times.
type Conversation struct {
	*Stream
	Events []*Event
}

// Read loads a file.
func Read(in io.Reader) (*Recording, error) {
	reader, err := NewReader(in)
	if err != nil {
		return nil, err
	}
	return Load(reader)
}

// Load collects the records of a source, and checks that they fit together.
func Load(source Source) (*Recording, error) {
	r, streams, ended := &Recording{}, map[int]*Conversation{}, false
	var events []*Event
	for n := 0; ; n++ {
		record, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if _, header := record.(*Header); header != (n == 0) {
			return nil, fmt.Errorf("%w: it must begin with its only header", ErrCorrupt)
		}
		switch record := record.(type) {
		case *Header:
			r.Header = *record
		case *Stream:
			streams[record.ID] = &Conversation{Stream: record}
			r.Conversations = append(r.Conversations, streams[record.ID])
		case *Event:
			events = append(events, record)
		case *File:
			r.Files = append(r.Files, record)
		case *Answer:
			r.Answers = append(r.Answers, record)
		case *Step:
			r.Steps = append(r.Steps, record)
		case *Task:
			r.Tasks = append(r.Tasks, record)
		case *Signal:
			r.Signals = append(r.Signals, record)
		case *Note:
			r.Notes = append(r.Notes, record)
		case *Mark:
			r.Marks = append(r.Marks, record)
		case *End:
			r.End, ended = *record, true
		}
	}
	if !ended {
		return nil, ErrTruncated
	}
	if len(r.Args) == 0 || len(r.Stdio) != 3 || len(r.Clocks) != Clocks {
		return nil, fmt.Errorf("%w: its header lacks the command, the standard streams or the clocks", ErrCorrupt)
	}
	slices.SortStableFunc(events, func(a, b *Event) int { return cmp.Compare(a.Time, b.Time) })
	for _, e := range events {
		c := streams[e.Stream]
		if c == nil {
			return nil, fmt.Errorf("%w: an event belongs to stream %d, which it lacks", ErrCorrupt, e.Stream)
		}
		c.Events = append(c.Events, e)
	}
	slices.SortStableFunc(r.Conversations, func(a, b *Conversation) int { return cmp.Compare(a.Time, b.Time) })
	slices.SortStableFunc(r.Steps, func(a, b *Step) int { return cmp.Compare(a.Time, b.Time) })
	return r, nil
}

// Output returns what was written to a standard stream.
func (r *Recording) Output(name string) (output []byte) {
	for _, c := range r.Conversations {
		if c.Role == Standard && c.Name == name {
			for _, e := range c.Events {
				if e.Op == Sent {
					output = append(output, e.Data...)
				}
			}
		}
	}
	return output
}
