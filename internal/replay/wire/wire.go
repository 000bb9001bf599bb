// Package wire recognises a few messages of HTTP, Redis, PostgreSQL and TLS. The flight recorder
// needs them to make part of a conversation usable by a fresh process, which has not seen the rest.
package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"slices"
)

var (
	requestLine = regexp.MustCompile(`^[A-Z]+ \S+ HTTP/1\.`)
	export      = regexp.MustCompile(`^POST \S*/v1/(?:traces|metrics|logs) HTTP/1\.`)
	traceparent = regexp.MustCompile(`(?i)\ntraceparent: ?00-([0-9a-f]{32})-`)
	redisSetUp  = regexp.MustCompile(`(?i)^(?:\*\d+\r\n\$\d+\r\n(?:HELLO|AUTH|SELECT|CLIENT|PING|READONLY|COMMAND|INFO|QUIT)\r\n(?:\$\d+\r\n[^\r]*\r\n)*)+$`)
	sqlSetUp    = regexp.MustCompile(`(?i)^(?:-- ping|;?|(?:SET|SHOW) [^;]*;?)\x00$`)
)

// HeadBytes is how much of a request's line and headers is looked at.
const HeadBytes = 8192

func head(data []byte) []byte { return data[:min(len(data), HeadBytes)] }

// IsHTTP reports whether some bytes begin an HTTP/1 request.
func IsHTTP(data []byte) bool {
	// The expression is slow to fail on binary data, and this is asked of every request.
	return len(data) > 0 && data[0] >= 'A' && data[0] <= 'Z' && bytes.Contains(head(data), []byte(" HTTP/1.")) && requestLine.Match(head(data))
}

// IsTelemetry reports whether some bytes begin an OTLP export.
func IsTelemetry(data []byte) bool {
	return bytes.HasPrefix(data, []byte("POST ")) && bytes.Contains(head(data), []byte("/v1/")) && export.Match(head(data))
}

// TraceID returns the trace id in an HTTP/1 request's traceparent header, or "".
func TraceID(data []byte) string {
	if found := traceparent.FindSubmatch(head(data)); found != nil {
		raw, _ := hex.DecodeString(string(found[1]))
		return hex.EncodeToString(raw)
	}
	return ""
}

// Stateful names the protocol of some bytes if its messages mean nothing without all that
// came before them, and is "" otherwise.
func Stateful(data []byte) string {
	const frameHeader = 9
	switch {
	case len(data) >= 5 && data[0] >= 20 && data[0] <= 23 && data[1] == 3 && data[2] <= 4:
		return "TLS"
	case bytes.HasPrefix(data, []byte("PRI * HTTP/2.0")):
		return "HTTP/2"
	case len(data) > frameHeader && data[0] == 0 && data[3] == 1 && data[4]&4 != 0 && data[5] < 0x80 && data[8]&1 == 1 &&
		int(binary.BigEndian.Uint16(data[1:])) <= len(data)-frameHeader && data[2] > 0: // whole headers, on a client's stream
		return "HTTP/2"
	}
	return ""
}

// IsSetUp reports whether a request only readies or checks its connection, in the protocol of Redis
// or PostgreSQL. Any connection may be given the same answer to it, at any time.
func IsSetUp(request []byte) bool {
	if len(request) > 0 && request[0] == '*' {
		return redisSetUp.Match(request)
	} else if code, ok := postgresOpening(request); ok {
		return code != postgresCancel
	}
	kinds := postgresKinds(request)
	if string(kinds) == "Q" {
		return sqlSetUp.Match(request[5:])
	}
	// The request prepares statements, and runs none.
	return len(kinds) > 0 && kinds[0] == 'P' && !slices.ContainsFunc(kinds, func(k byte) bool { return k != 'P' && k != 'D' && k != 'S' && k != 'H' })
}

// MaySetUp reports, quickly, whether the first bytes of a request leave IsSetUp possible.
func MaySetUp(first []byte) bool {
	switch {
	case len(first) < 5:
		return true
	case first[0] == '*':
		_, rest, _ := bytes.Cut(first[:min(len(first), 32)], []byte("\r\n$"))
		_, rest, _ = bytes.Cut(rest, []byte("\r\n"))
		return len(rest) < 4 || bytes.Contains([]byte("HELL AUTH SELE CLIE PING READ COMM INFO QUIT"), bytes.ToUpper(rest[:4]))
	case first[0] == 'Q':
		return len(first) < 256
	}
	return first[0] == 0 || first[0] == 'P' && first[1] == 0
}
