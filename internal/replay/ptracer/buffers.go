package ptracer

import "golang.org/x/sys/unix"

// The layout of msghdr and mmsghdr.
const (
	atNameLength    = 8
	atVector        = 16
	atControl       = 32
	atControlLength = 40
	atSentLength    = 56
	messageStride   = 64
	maxVector       = 1024
	maxAddress      = 128
)

// pieces lists the address and length of each buffer of a read or write.
func (c *Call) pieces(message int) []uint64 {
	vector, count := c.Arg(2), c.Arg(3)
	switch c.Layout {
	case Flat:
		return []uint64{vector, count}
	case Message, Messages:
		header := c.Task.Words(c.Arg(2)+uint64(message)*messageStride+atVector, 2)
		vector, count = header[0], header[1]
	case Vector:
	}
	return c.Task.Words(vector, 2*int(min(count, maxVector)))
}

// Room is how many bytes a read or write has buffers for.
func (c *Call) Room() (room int) {
	for pieces := c.pieces(0); len(pieces) > 0; pieces = pieces[2:] {
		room += int(min(pieces[1], 1<<31))
	}
	return room
}

// Gather returns the first bytes in the buffers of one of the call's messages.
func (c *Call) Gather(message, limit int) (data []byte) {
	for pieces := c.pieces(message); len(pieces) > 0 && len(data) < limit; pieces = pieces[2:] {
		piece := c.Task.Read(pieces[0], int(min(pieces[1], uint64(limit-len(data)))))
		if data == nil {
			data = piece
		} else {
			data = append(data, piece...)
		}
	}
	return data
}

// Scatter fills the call's buffers.
func (c *Call) Scatter(data []byte) {
	for pieces := c.pieces(0); len(pieces) > 0 && len(data) > 0; pieces = pieces[2:] {
		n := min(pieces[1], uint64(len(data)))
		c.Task.Write(pieces[0], data[:n])
		data = data[n:]
	}
}

// SetSent tells sendmmsg's caller how much of a message went.
func (c *Call) SetSent(message, n int) {
	c.Task.SetInt(c.Arg(2)+uint64(message)*messageStride+atSentLength, n)
}

// Destination is the socket address that the call binds, connects or sends to.
func (c *Call) Destination() []byte {
	if c.Layout >= Message {
		return c.Task.Read(c.Task.Word(c.Arg(2)), min(c.Task.Int(c.Arg(2)+atNameLength), maxAddress))
	}
	if c.Address == 0 {
		return nil
	}
	return c.Task.Read(c.Arg(c.Address), min(c.Int(c.Address+1), maxAddress))
}

func (c *Call) addressPlace() (at, length uint64) {
	if c.Layout == Message {
		return c.Task.Word(c.Arg(2)), c.Arg(2) + atNameLength
	}
	if c.Address == 0 {
		return 0, 0
	}
	return c.Arg(c.Address), c.Arg(c.Address + 1)
}

// AddressRoom is the size of the call's buffer for an address. It must be read before the call
// runs, since the kernel overwrites it.
func (c *Call) AddressRoom() int {
	_, length := c.addressPlace()
	return c.Task.Int(length)
}

// Source is the address that a call which has returned gave the program.
func (c *Call) Source(room int) []byte {
	at, length := c.addressPlace()
	return c.Task.Read(at, min(c.Task.Int(length), room, maxAddress))
}

// SetAddress gives the program an address, or the value of a socket option.
func (c *Call) SetAddress(address []byte, room int) {
	if at, length := c.addressPlace(); at != 0 {
		c.Task.Write(at, address[:max(0, min(len(address), room))])
		if c.Kind == GetOption {
			address = address[:max(0, min(len(address), room))]
		}
		c.Task.SetInt(length, len(address))
	}
}

// PassedDescriptors says whether a message that was received came with descriptors.
func (c *Call) PassedDescriptors() bool {
	if c.Layout != Message || c.Task.Word(c.Arg(2)+atControlLength) < unix.SizeofCmsghdr {
		return false
	}
	control := c.Task.Word(c.Arg(2) + atControl)
	return c.Task.Int(control+8) == unix.SOL_SOCKET && c.Task.Int(control+12) == unix.SCM_RIGHTS
}

// Blocks says whether a call on a descriptor would wait.
func (c *Call) Blocks() (blocks bool) {
	if c.Int(c.Flags)&unix.MSG_DONTWAIT == 0 {
		c.Task.Borrow(c.Int(c.FD), func(own int) {
			flags, _ := unix.FcntlInt(uintptr(own), unix.F_GETFL, 0)
			blocks = flags&unix.O_NONBLOCK == 0
		})
	}
	return blocks
}

// Position is the offset in its file at which a read begins.
func (c *Call) Position() (offset int64) {
	offset = int64(c.Arg(c.Offset))
	if c.Offset == 0 || offset < 0 {
		c.Task.Borrow(c.Int(c.FD), func(own int) { offset, _ = unix.Seek(own, 0, unix.SEEK_CUR) })
	}
	return max(offset, 0)
}

// FileBytes returns up to n bytes of a sendfile's input, from a distance after its current offset.
func (c *Call) FileBytes(distance int64, n int) (data []byte) {
	c.Task.Borrow(c.Int(2), func(own int) {
		offset := int64(c.Task.Word(c.Arg(3)))
		if c.Arg(3) == 0 {
			offset, _ = unix.Seek(own, 0, unix.SEEK_CUR)
		}
		data = make([]byte, n)
		n, _ = unix.Pread(own, data, offset+distance)
		data = data[:max(n, 0)]
	})
	return data
}

// SkipFileBytes advances the offset of a sendfile's input.
func (c *Call) SkipFileBytes(n int) {
	if at := c.Arg(3); at != 0 {
		c.Task.SetWords(at, c.Task.Word(at)+uint64(n))
		return
	}
	c.Task.Borrow(c.Int(2), func(own int) { _, _ = unix.Seek(own, int64(n), unix.SEEK_CUR) })
}
