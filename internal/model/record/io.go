package record

import (
	"encoding/hex"
	"time"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// Transfer is one send or receive on a socket. For a receive, Start is when the
// bytes arrived, or equals End where that is not known.
type Transfer struct{ Record }

// Socket is the socket that was used.
func (t Transfer) Socket() Object { return Object(le.Uint64(t.Record[layout.AtTransferObject:])) }

// Bytes is the number moved, or a negative errno.
func (t Transfer) Bytes() int { return int(int32(le.Uint32(t.Record[layout.AtTransferResult:]))) }

// IsSend tells a send from a receive.
func (t Transfer) IsSend() bool { return t.flags()&layout.TransferSend != 0 }

// IsNagled reports whether a send left a short segment held for an ACK. Sends say so only while the tcp group is shed.
func (t Transfer) IsNagled() bool { return t.flags()&layout.TransferNagled != 0 }

// IsRequest reports whether the bytes open an HTTP/1 request.
func (t Transfer) IsRequest() bool { return t.flags()&layout.TransferRequest != 0 }

// IsLookup reports whether the bytes went to a name server, from a socket that is not connected.
func (t Transfer) IsLookup() bool { return t.flags()&layout.TransferLookup != 0 }

// Turnaround is, to a scheduler tick, how long after the request a slow answer was sent or came. It is 0 for
// any other call. The request itself need not be on record.
func (t Transfer) Turnaround() time.Duration {
	return time.Duration(le.Uint32(t.Record[layout.AtTransferTurnaroundUs:])) * time.Microsecond
}

// Traceparent returns the ids in the request's traceparent header.
func (t Transfer) Traceparent() (trace [16]byte, span [8]byte, ok bool) {
	if t.flags()&layout.TransferTrace == 0 {
		return trace, span, false
	}
	_, traceErr := hex.Decode(trace[:], t.Record[layout.AtTransferTraceID:][:layout.SizeofTransferTraceID])
	_, spanErr := hex.Decode(span[:], t.Record[layout.AtTransferSpanID:][:layout.SizeofTransferSpanID])
	return trace, span, traceErr == nil && spanErr == nil
}

// Block is one request to a block device, from its submission to its completion.
type Block struct{ Record }

// Bytes is the request's size.
func (b Block) Bytes() int { return int(le.Uint32(b.Record[layout.AtBlockBytes:])) }

// Device is the disk's name under /dev.
func (b Block) Device() string {
	return text(b.Record[layout.AtBlockDevice:][:layout.SizeofBlockDevice])
}

// Owner returns the task behind a request that no target submitted: the task that
// submitted it, or the task that dirtied the file that a kernel thread wrote back.
func (b Block) Owner() (Party, bool) {
	if b.flags()&layout.BlockOwned == 0 {
		return Party{}, false
	}
	return partyAt(b.Record[layout.AtBlockOwner:]), true
}

// ByKernelThread reports whether a kernel thread submitted the request for its owner.
func (b Block) ByKernelThread() bool { return b.flags()&layout.BlockCarried != 0 }
