package envelope

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/timeline"
)

// Sender sends one source's chunks down a pipeline in this process, marked as by [WithOrigin].
//
// Each span has its own copy of the records, since any consumer may keep it. But a consumer that
// calls [Consume] reads the sender's records in place, and hands the copy's memory back for the next
// chunk. So a timeline that stays in its collector makes no garbage.
type Sender struct {
	ctx  context.Context
	next func(context.Context, ptrace.Traces) error

	mu sync.Mutex
	// sending is the chunk of the Send that is running, or the zero Chunk.
	sending timeline.Chunk
	spare   pcommon.ByteSlice
}

type senderKey struct{}

// NewSender returns a Sender that calls next with a context that is derived from ctx.
func NewSender(ctx context.Context, sourceID string, next func(context.Context, ptrace.Traces) error) *Sender {
	s := &Sender{next: next, spare: pcommon.NewByteSlice()}
	s.ctx = context.WithValue(WithOrigin(ctx, sourceID), senderKey{}, s)
	return s
}

// Send does not keep the chunk's Records. It must not be called concurrently.
func (s *Sender) Send(c timeline.Chunk) error {
	s.mu.Lock()
	s.sending = c
	traces := wrap(c, s.spare)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sending = timeline.Chunk{}
	}()
	return s.next(s.ctx, traces)
}

// Consume passes the chunk in a span to use, and returns Unwrap's error or use's. The chunk's Records
// are valid only until use returns. The caller must own the span, and drop it afterwards.
func Consume(ctx context.Context, span ptrace.Span, use func(timeline.Chunk) error) error {
	c, records, err := unwrap(span)
	if err != nil {
		return err
	}
	if s, isLocal := ctx.Value(senderKey{}).(*Sender); isLocal {
		s.mu.Lock()
		defer s.mu.Unlock()
		// A queue may have kept the context for longer than Send ran.
		if c.Sequence == s.sending.Sequence && c.Source == s.sending.Source && records.Len() == len(s.sending.Records) {
			records.MoveTo(s.spare)
			c.Records = s.sending.Records
			return use(c)
		}
	}
	c.Records = records.AsRaw()
	return use(c)
}
