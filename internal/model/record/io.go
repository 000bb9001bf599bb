package record

import "encoding/hex"

const (
	transferSize = 48
	traceIDsSize = 48
	blockSize    = 56

	transferSend    = 1
	transferRequest = 2
	transferTrace   = 4

	blockOwned   = 1
	blockCarried = 2
)

// Transfer is one send or receive on a socket. For a receive, Start is when the
// bytes arrived, or equals End where that is not known.
type Transfer struct{ Record }

// Socket is the socket that was used.
func (t Transfer) Socket() Object { return Object(le.Uint64(t.Record[32:])) }

// Bytes is the number moved, or a negative errno.
func (t Transfer) Bytes() int { return int(int32(le.Uint32(t.Record[40:]))) }

// IsSend tells a send from a receive.
func (t Transfer) IsSend() bool { return t.flags()&transferSend != 0 }

// IsRequest reports whether the bytes open an HTTP/1 request.
func (t Transfer) IsRequest() bool { return t.flags()&transferRequest != 0 }

// Traceparent returns the ids in the request's traceparent header.
func (t Transfer) Traceparent() (trace [16]byte, span [8]byte, ok bool) {
	if t.flags()&transferTrace == 0 {
		return trace, span, false
	}
	_, traceErr := hex.Decode(trace[:], t.Record[48:80])
	_, spanErr := hex.Decode(span[:], t.Record[80:96])
	return trace, span, traceErr == nil && spanErr == nil
}

// Block is one request to a block device, from its submission to its completion.
type Block struct{ Record }

// Bytes is the request's size.
func (b Block) Bytes() int { return int(le.Uint32(b.Record[32:])) }

// Device is the disk's name under /dev.
func (b Block) Device() string { return text(b.Record[40:56]) }

// Owner returns whose request it was, if no target submitted it: the task that
// did, or the one that dirtied the file that a kernel thread wrote back.
func (b Block) Owner() (Party, bool) {
	if b.flags()&blockOwned == 0 {
		return Party{}, false
	}
	return partyAt(b.Record[blockSize:]), true
}

// Carried reports whether a kernel thread submitted it.
func (b Block) Carried() bool { return b.flags()&blockCarried != 0 }
