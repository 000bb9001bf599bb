package wire

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
)

func message(kind, body string) string {
	return kind + string(binary.BigEndian.AppendUint32(nil, uint32(4+len(body)))) + body
}

var (
	login = message("", "\x00\x03\x00\x00user\x00app\x00\x00")
	// Only a request that changes and reads no data may be answered twice.
	setUps = map[string]bool{
		login: true, message("", "\x04\xd2\x16\x2f"): true, message("", "\x04\xd2\x16\x2ekey+pid."): false,
		message("P", "s1\x00SELECT $1\x00\x00\x00") + message("D", "Ss1\x00") + message("S", ""):          true,
		message("P", "\x00SELECT 1\x00\x00\x00") + message("B", "") + message("E", "") + message("S", ""): false,
		message("Q", "-- ping\x00"): true, message("Q", "set search_path = app\x00"): true, message("Q", "SET a = 1; DELETE FROM t\x00"): false,
		"*2\r\n$5\r\nhello\r\n$1\r\n3\r\n*2\r\n$6\r\nSELECT\r\n$1\r\n1\r\n": true, "*1\r\n$4\r\nPING\r\n*2\r\n$4\r\nINCR\r\n$1\r\na\r\n": false,
		"POST / HTTP/1.1\r\n\r\n": false, "": false,
	}
)

func TestSetUps(t *testing.T) {
	for request, want := range setUps {
		assert.Equal(t, want, IsSetUp([]byte(request)) && MaySetUp([]byte(request)), "%q", request)
	}
}

func TestALoginLosesItsPasswordExchangeAndNothingElse(t *testing.T) {
	var l Login
	welcome := message("R", "\x00\x00\x00\x00") + message("Z", "I")
	assert.True(t, l.Sent([]byte(login)))
	assert.Empty(t, l.Received([]byte(message("R", "\x00\x00\x00\x0aSCRAM"))))
	assert.False(t, l.Sent([]byte(message("p", "secret"))))
	assert.Equal(t, welcome, string(l.Received([]byte(message("R", "\x00\x00\x00\x0cv=1")+welcome))))
	assert.True(t, l.Sent([]byte(message("Q", "\x00"))))

	refusal := message("E", "wrong password")
	l.Sent([]byte(login))
	assert.Equal(t, refusal, string(l.Received([]byte(refusal))))
}

func TestStatefulProtocolsAreNamed(t *testing.T) {
	for data, want := range map[string]string{
		"\x16\x03\x01\x02\x00": "TLS", "\x17\x03\x03\x00\x20": "TLS", "PRI * HTTP/2.0\r\n": "HTTP/2", "\x00\x00\x02\x01\x04\x00\x00\x00\x07ab": "HTTP/2",
		login: "", "GET / HTTP/1.1\r\n": "", "*1\r\n$4\r\nPING\r\n": "",
	} {
		assert.Equal(t, want, Stateful([]byte(data)), "%q", data)
	}
}

func FuzzWire(f *testing.F) {
	for request := range setUps {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		l := Login{underWay: true}
		assert.LessOrEqual(t, len(l.Received(data)), len(data))
		assert.False(t, IsHTTP(data) && IsSetUp(data) && MaySetUp(data) && Stateful(data) != "")
		assert.Contains(t, []int{0, 32}, len(TraceID(data)))
	})
}
