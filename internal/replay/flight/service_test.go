package flight

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/replay/recording"
)

// dialog feeds a service the kernel's records of one connection that it makes.
type dialog struct {
	*service
	now           time.Duration
	written, read uint32
}

func dial() *dialog {
	d := &dialog{service: newService(1, 0)}
	description := make([]byte, descriptionSize)
	native.PutUint16(description[2:], 6379)
	copy(description[24:], []byte{10, 0, 0, 7})
	d.record(described, string(description))
	d.record(connected, "")
	return d
}

func (d *dialog) record(kind uint8, data string) {
	d.now += time.Second
	d.take(&kernelRecord{time: d.now, stream: 1, kind: kind, flags: isDialed | isFirst | isConnected | isTCP, family: unix.AF_INET, written: d.written, read: d.read, result: len(data), data: []byte(data)})
}

func (d *dialog) send(data string) {
	d.written += uint32(len(data))
	d.record(sent, data)
}

func (d *dialog) receive(data string) {
	d.read += uint32(len(data))
	d.record(received, data)
}

// said lists the window's data in order of time, and then each earlier stream's.
func (d *dialog) said() (list []string) {
	var events []*recording.Event
	for _, record := range d.snapshot().records {
		if e, ok := record.(*recording.Event); ok && len(e.Data) > 0 {
			events = append(events, e)
		}
	}
	slices.SortStableFunc(events, func(a, b *recording.Event) int {
		return int(time.Duration(a.Stream-b.Stream)*time.Hour + a.Time - b.Time)
	})
	for _, e := range events {
		list = append(list, fmt.Sprint(e.Stream, " ", string(e.Data)))
	}
	return list
}

const hello = "*1\r\n$5\r\nHELLO\r\n"

func TestTheHandshakeOutlivesTheWindow(t *testing.T) {
	d := dial()
	d.send(hello)
	d.receive("+hi")
	for n := range 20 {
		d.send(fmt.Sprint("GET /", n, " HTTP/1.1"))
		d.receive(fmt.Sprint(n))
	}
	d.trim(d.now-time.Second, 1<<20)
	assert.Equal(t, []string{"1 GET /19 HTTP/1.1", "1 19", "2 " + hello, "2 +hi"}, d.said())
	assert.Negative(t, d.lossAt)
	d.trim(0, 0)
	assert.Zero(t, d.bytes)
}

func TestAReplyThatOvertakesItsRequestsNoteIsPutBehindIt(t *testing.T) {
	d := dial()
	d.written += uint32(len(hello))
	d.receive("+hi")
	d.record(sent, hello)
	assert.Equal(t, []string{"1 " + hello, "1 +hi", "2 " + hello, "2 +hi"}, d.said())
}

func TestAHoleInTheSequenceIsALoss(t *testing.T) {
	d := dial()
	d.send("a")
	d.written += 5
	d.send("b")
	assert.Equal(t, d.now, d.lossAt)
}

func TestUnreadBytesAreThoseAfterTheLastRead(t *testing.T) {
	d := dial()
	d.send("GET / HTTP/1.1")
	for _, p := range []unreadSegment{{6, 0, []byte("ghi")}, {0, 0, []byte("abcd")}, {2, 0, []byte("cdef")}, {20, 0, []byte("beyond a hole")}} {
		d.addSegment(d.streams[1], &kernelRecord{time: time.Minute, read: p.sequence, data: p.data})
	}
	d.receive("ab")
	assert.Equal(t, []string{"1 GET / HTTP/1.1", "1 ab", "1 cd", "1 ef", "1 ghi"}, d.said())
}

func answer(t testing.TB, name string, addresses ...[4]byte) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	m := dnsmessage.Message{Header: dnsmessage.Header{Response: true}, Questions: []dnsmessage.Question{question}}
	for _, a := range addresses {
		m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{A: a}})
	}
	packed, err := m.Pack()
	require.NoError(t, err)
	return packed
}

func TestNamesResolveToWhatWasDialled(t *testing.T) {
	h := newHosts()
	h.learn(answer(t, "DB.shop.svc.", [4]byte{10, 0, 0, 6}, [4]byte{10, 0, 0, 7}))
	h.learn(answer(t, "a\n10 b.", [4]byte{10, 0, 0, 8}))
	h.learn([]byte("no answer"))
	assert.Equal(t, "10.0.0.7 db.shop.svc db db.shop\n", string(h.clone().lines("search shop.svc svc.\n", map[netip.Addr]bool{netip.MustParseAddr("10.0.0.7"): true})))
}

func TestARuleNeedsAllThatItNames(t *testing.T) {
	v := &hub.Verdict{Service: "shop", Span: "GET", RootCause: "net.peer", Duration: time.Second}
	for rule, want := range map[Rule]bool{
		{}: true, {Service: "shop", Span: "GET", RootCause: "net.peer", MinDuration: time.Second}: true,
		{Service: "other"}: false, {Span: "PUT"}: false, {RootCause: "sleep"}: false, {MinDuration: time.Minute}: false, {Failed: true}: false,
	} {
		assert.Equal(t, want, rule.matches(v), rule)
	}
}

func TestADirectoryKeepsTheLatestAndOthersFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "0-mine.rec"), nil, 0o600))
	var paths []string
	for n := range 3 {
		path, err := (&Saved{About: &pb.Recording{Id: fmt.Sprintf("%016x", n)}}).WriteTo(dir, 2)
		require.NoError(t, err)
		paths = append(paths, path)
	}
	left, _ := filepath.Glob(dir + "/*")
	assert.Equal(t, []string{dir + "/0-mine.rec", paths[1], paths[2]}, left)
}

func TestAServicesLinksLeadNowhereOutsideItsRoot(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "secret")
	require.NoError(t, errors.Join(os.WriteFile(outside, []byte("secret"), 0o600), os.Symlink(outside, dir+"/a.conf"),
		unix.Mkfifo(dir+"/b.conf", 0o600), os.WriteFile(dir+"/c.conf", []byte("mine"), 0o600)))
	root, err := os.Open(dir)
	require.NoError(t, err)
	defer root.Close()
	var data []string
	for _, record := range (&program{root: root}).files([]string{"/*.conf"}, nil) {
		if f := record.(*recording.File); f.Content == recording.Embedded && f.Path != hostsFile {
			data = append(data, string(f.Data))
		}
	}
	assert.Equal(t, []string{"mine"}, data)
}

func FuzzNotes(f *testing.F) {
	f.Add(make([]byte, recordSize+descriptionSize), answer(f, "db.", [4]byte{1}))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d := dial()
		for _, raw := range [][]byte{first, second} {
			if n, ok := parseRecord(raw); ok {
				d.take(&n)
				d.addSegment(d.streams[1], &n)
			}
			d.hosts.learn(raw)
		}
		assert.NotNil(t, d.snapshot())
	})
}
