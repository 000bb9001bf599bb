package recording

import (
	"bytes"
	flags "flag"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func header() *Header {
	return &Header{
		Arch: "amd64", Path: "/bin/app", Args: []string{"app", ""}, Env: []string{"TOKEN=secret-1"}, Dir: "/", PID: 7,
		Groups: []int{4}, Clocks: make([]int64, Clocks), Stdio: StandardNames[:],
	}
}

func sample() []Record {
	return []Record{
		header(),
		&Event{Stream: 1, Time: 9, Op: Received, Data: []byte("pong"), Unread: true},
		&Stream{ID: 1, Time: 2, Name: "127.0.0.1:80", Peer: []byte{2, 0}, Pending: true},
		&Event{Stream: 1, Time: 5, Op: Sent, Data: []byte("ping"), Full: true},
		&File{Path: "/etc/app", Mode: 0o100644, Size: 2, Modified: -1, Content: Embedded, Data: []byte("on")},
		&Answer{Asker: 7, Question: "uname", Result: -2},
		&Step{Actor: 7, Key: 1<<32 - 1, Time: 3, Deterministic: true},
		&Task{ID: 8, Parent: 7, Thread: true},
		&Signal{Time: 10, Process: 7, Number: 15},
		&Note{Text: "io_uring"},
		&End{Time: 11, Status: 143},
	}
}

func write(t testing.TB, sink Sink, records []Record) {
	for _, r := range records {
		require.NoError(t, sink.Write(r))
	}
}

func encode(t testing.TB, records []Record) []byte {
	var file bytes.Buffer
	write(t, NewWriter(&file, MaxSize), records)
	return file.Bytes()
}

func TestEveryRecordComesBack(t *testing.T) {
	requireSample(t, encode(t, sample()))
}

var save = flags.String("save", "", "write a sample of the current format to this file")

// Every release must read testdata/format1.recording whole.
func TestTheFirstFormatOpens(t *testing.T) {
	if *save != "" {
		require.NoError(t, os.WriteFile(*save, encode(t, sample()), 0o600))
	}
	file, err := os.ReadFile("testdata/format1.recording")
	require.NoError(t, err)
	requireSample(t, file)
}

func requireSample(t *testing.T, file []byte) {
	reader, err := NewReader(iotest.OneByteReader(bytes.NewReader(file)))
	require.NoError(t, err)
	for _, want := range sample() {
		got, err := reader.Next()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err = reader.Next()
	require.ErrorIs(t, err, io.EOF)
}

func TestEventsAreLoadedInTheOrderOfTheirTimes(t *testing.T) {
	r, err := Read(bytes.NewReader(encode(t, sample())))
	require.NoError(t, err)
	require.Equal(t, []*Event{sample()[3].(*Event), sample()[1].(*Event)}, r.Conversations[0].Events)
}

func TestEveryCutAndEveryFlippedBitIsNoticed(t *testing.T) {
	file := encode(t, sample())
	for n := 1; n < len(file); n++ {
		_, err := Read(bytes.NewReader(file[:n]))
		require.ErrorIs(t, err, ErrTruncated, n)
	}
	for bit := range 8 * len(file) {
		damaged := bytes.Clone(file)
		damaged[bit/8] ^= 1 << (bit % 8)
		_, err := Read(bytes.NewReader(damaged))
		require.Error(t, err, bit)
	}
}

func TestBadFilesAreToldApart(t *testing.T) {
	newer := encode(t, sample())
	newer[len(magic)]++
	for want, files := range map[error][][]byte{
		ErrForeign: {nil, []byte("receivers: {otlp: {}}\nexporters: {}\n")},
		ErrNewer:   {newer},
		ErrCorrupt: {
			append(encode(t, sample()), 0), encode(t, sample()[1:]),
			encode(t, []Record{header(), &Event{Stream: 5}, &End{}}), encode(t, []Record{&Header{}, &End{}}),
		},
	} {
		for _, file := range files {
			_, err := Read(bytes.NewReader(file))
			require.ErrorIs(t, err, want)
		}
	}
}

func TestFieldsMayBeAdded(t *testing.T) {
	kind, data := Marshal(nil, &Task{ID: 1, Parent: 2, Thread: true})
	older, err := Unmarshal(kind, data[:2])
	require.NoError(t, err)
	require.Equal(t, &Task{ID: 1, Parent: 2}, older)
	newer, err := Unmarshal(kind, append(data, 9))
	require.NoError(t, err)
	require.Equal(t, &Task{ID: 1, Parent: 2, Thread: true}, newer)
}

func TestTheCapMarksARecordingIncomplete(t *testing.T) {
	var file bytes.Buffer
	write(t, NewWriter(&file, 200), []Record{header(), &Note{"kept"}, &Note{string(make([]byte, 200))}, &Note{"after the gap"}, &End{}})
	r, err := Read(&file)
	require.NoError(t, err)
	require.Equal(t, []*Note{{"kept"}}, r.Notes)
	require.Contains(t, r.End.Incomplete, "200 bytes")
}

func TestASecretIsBlankedHoweverItIsSplit(t *testing.T) {
	pattern := regexp.MustCompile(`secret-(\d)`)
	text := bytes.Repeat([]byte("some text, a secret-1; "), 15_000)
	for seed := range uint64(6) {
		var file bytes.Buffer
		records, random := []Record{header(), &Stream{ID: 1, Role: Standard, Name: "stdout"}}, rand.New(rand.NewPCG(seed, 0))
		for rest := bytes.Clone(text); len(rest) > 0; {
			n := min(len(rest), 1+random.IntN(10<<(3*seed)))
			records, rest = append(records, &Event{Stream: 1, Op: Sent, Data: rest[:n]}), rest[n:]
		}
		write(t, NewRedactor(NewWriter(&file, MaxSize), []*regexp.Regexp{pattern}), append(records, &End{}))
		r, err := Read(&file)
		require.NoError(t, err)
		require.True(t, bytes.Equal(bytes.ReplaceAll(text, []byte("1"), []byte("*")), r.Output("stdout")), seed)
		require.Equal(t, []string{"TOKEN=secret-*"}, r.Env)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(f, sample()))
	f.Fuzz(func(t *testing.T, file []byte) {
		if r, err := Read(bytes.NewReader(file)); err == nil {
			require.NotEmpty(t, r.Args)
		}
	})
}

// FuzzUnmarshal reaches what the checksums keep from FuzzRead.
func FuzzUnmarshal(f *testing.F) {
	for _, r := range sample() {
		kind, data := Marshal(nil, r)
		f.Add(uint8(kind), data)
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		if r, err := Unmarshal(Kind(kind), data); err == nil {
			again, err := Unmarshal(Marshal(nil, r))
			require.NoError(t, err)
			require.Equal(t, r, again)
		}
	})
}

// A late reply and the end of its stream are found together, and so have one time.
func TestARedactorKeepsTheEndOfAStreamBehindItsBytes(t *testing.T) {
	var file bytes.Buffer
	write(t, NewRedactor(NewWriter(&file, MaxSize), []*regexp.Regexp{regexp.MustCompile(`secret`)}), []Record{
		header(), &Stream{ID: 1},
		&Event{Stream: 1, Time: 5, Op: Received, Data: []byte("a secret")}, &Event{Stream: 1, Time: 5, Op: Received}, &End{},
	})
	r, err := Read(&file)
	require.NoError(t, err)
	require.Equal(t, []*Event{
		{Stream: 1, Time: 5, Op: Received, Data: []byte("a ******")}, {Stream: 1, Time: 5, Op: Received},
	}, r.Conversations[0].Events)
}

func TestARedactorHoldsNoMoreThanTheCap(t *testing.T) {
	const limit = 100_000
	var file bytes.Buffer
	r := NewRedactor(NewWriter(&file, limit), []*regexp.Regexp{regexp.MustCompile(`secret`)})
	require.NoError(t, r.Write(header()))
	for n := range 1000 {
		require.NoError(t, r.Write(&File{Path: "/" + strconv.Itoa(n), Content: Embedded, Data: bytes.Repeat([]byte("secret "), 100)}))
		held := 0
		for _, h := range r.held {
			held += len(h.joined)
		}
		require.LessOrEqual(t, held, limit)
	}
	end := &End{}
	require.NoError(t, r.Write(end))
	require.Contains(t, end.Incomplete, "size cap")
	require.NotContains(t, file.String(), "secret")
}
