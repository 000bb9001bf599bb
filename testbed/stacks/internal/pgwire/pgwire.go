// Package pgwire runs statements on a PostgreSQL server that trusts its clients, by the simple query protocol.
package pgwire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

// Conn is a session.
type Conn struct {
	net.Conn
	in *bufio.Reader
}

// Connect returns a session that is ready for a query.
func Connect(address, user, database string) (*Conn, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	const version3 = "\x00\x03\x00\x00"
	c := &Conn{socket, bufio.NewReader(socket)}
	if err := c.exchange("", version3+"user\x00"+user+"\x00database\x00"+database+"\x00\x00"); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Exec runs statements, and drops their rows.
func (c *Conn) Exec(statements string) error { return c.exchange("Q", statements+"\x00") }

// exchange sends a message, and reads up to the next ReadyForQuery.
func (c *Conn) exchange(kind, body string) (failure error) {
	if _, err := c.Write(append(binary.BigEndian.AppendUint32([]byte(kind), uint32(4+len(body))), body...)); err != nil {
		return err
	}
	for {
		var header [5]byte
		if _, err := io.ReadFull(c.in, header[:]); err != nil {
			return errors.Join(failure, err)
		}
		message, err := io.ReadAll(io.LimitReader(c.in, int64(binary.BigEndian.Uint32(header[1:]))-4))
		switch {
		case err != nil:
			return errors.Join(failure, err)
		case header[0] == 'E':
			failure = fmt.Errorf("the server said: %s", strings.ReplaceAll(string(message), "\x00", " "))
		case header[0] == 'Z':
			return failure
		}
	}
}
