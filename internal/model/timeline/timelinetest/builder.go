// Package timelinetest writes records of format 1 (bpf/records.h) and chunks, so
// that a test can spell out a small timeline:
//
//	b := timelinetest.New()
//	b.Thread(10, 10).Run(time.Millisecond).Wait(30*time.Millisecond, timelinetest.Wait{Syscall: "fsync"})
//	t := b.Timeline(time.Second)
//
// Moments are durations since [Origin].
package timelinetest

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/record/layout"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// Origin is the kernel time at which every built timeline begins.
	Origin = record.Time(1000 * time.Second)
	// WallOffset is a builder's at first. It keeps round moments off the whole
	// milliseconds of wall time, which the join takes for a coarse clock.
	WallOffset = 1_700_000_000*time.Second + 137
	// Host is the node's name.
	Host = "node-1"

	arch = "amd64"

	familyUnix, familyInet, familyInet6 = 1, 2, 10
	sockStream                          = 1
)

// At returns the kernel time of a moment.
func At(moment time.Duration) record.Time { return Origin.Add(moment) }

// During returns the kernel time between two moments.
func During(from, to time.Duration) timeline.Interval {
	return timeline.Interval{From: At(from), To: At(to)}
}

// Syscall returns the number of a syscall, or NoSyscall for "". It panics on a
// name that the table lacks.
func Syscall(name string) record.Syscall {
	if name == "" {
		return record.NoSyscall
	}
	nr := slices.IndexFunc(syscalls.For(arch), func(info syscalls.Info) bool { return info.Name == name })
	if nr < 0 {
		panic("no syscall is named " + name)
	}
	return record.Syscall(nr)
}

// Builder collects records, and cuts them into chunks.
type Builder struct {
	Source timeline.Source
	// WallOffset goes into the next chunks. Change it to step the wall clock.
	WallOffset time.Duration
	// Missing and Shed go into the next chunks too.
	Missing, Shed timeline.Detail

	records   []byte
	sequence  uint64
	watermark time.Duration
}

// New returns a builder with no records.
func New() *Builder {
	return &Builder{Source: timeline.Source{ID: "source-1", Host: Host, Arch: arch}, WallOffset: WallOffset}
}

// Wall returns a moment in Unix nanoseconds, by the wall clock as it now stands.
func (b *Builder) Wall(moment time.Duration) int64 { return int64(At(moment).Add(b.WallOffset)) }

// Records takes the records that were written since the last chunk.
func (b *Builder) Records() []byte {
	records := slices.Clone(b.records)
	b.records = b.records[:0]
	return records
}

// Chunk takes the records as the next chunk, with a watermark.
func (b *Builder) Chunk(to time.Duration) timeline.Chunk {
	from := b.watermark
	b.sequence, b.watermark = b.sequence+1, to
	return timeline.Chunk{
		Source: b.Source, Sequence: b.sequence, From: At(from), To: At(to), Read: At(to),
		WallOffset: b.WallOffset, Probes: (timeline.Groups &^ b.Missing).Names(), Shed: b.Shed.Names(), Records: b.Records(),
	}
}

// Timeline returns a roomy one that holds the next chunk.
func (b *Builder) Timeline(to time.Duration) *timeline.Timeline {
	t := timeline.New(b.Source, timeline.Limits{Age: time.Minute, Bytes: 64 << 20})
	if err := t.Add(b.Chunk(to)); err != nil {
		panic(err)
	}
	return t
}

// fields are the values of a record, or of a struct in one, by offset.
type fields map[int]any

// put writes the fields into b, and extends b with zeros as far as they reach.
func (f fields) put(b []byte) []byte {
	for at, value := range f {
		b = append(b, make([]byte, max(0, at+binary.Size(value)-len(b)))...)
		if _, err := binary.Encode(b[at:], binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
	return b
}

func chars(text string, size int) []byte {
	b := make([]byte, size)
	copy(b, text)
	return b
}

func flag(on bool, bit uint16) uint16 {
	if on {
		return bit
	}
	return 0
}

// Name names a file or cgroup. A path that starts with "..." is a truncated one.
func (t *Thread) Name(object record.Object, path string) *Thread {
	path, truncated := strings.CutPrefix(path, "...")
	parts := strings.Split(strings.TrimPrefix(path, "/"), "/")
	slices.Reverse(parts)
	return t.write(record.TypeName, 0, flag(truncated, layout.NameTruncated), 0,
		fields{layout.AtNameObject: object, layout.AtNameParts: []byte(strings.Join(parts, "\x00") + "\x00")})
}

// Endpoints gives a TCP socket its addresses, each as "host:port".
func (t *Thread) Endpoints(socket record.Object, local, remote string) *Thread {
	return t.ipEndpoints(socket, local, remote, layout.SideUnknown)
}

func (t *Thread) ipEndpoints(socket record.Object, local, remote string, side uint32) *Thread {
	l, r := netip.MustParseAddrPort(local), netip.MustParseAddrPort(remote)
	family := uint8(familyInet6)
	if l.Addr().Is4() {
		family = familyInet
	}
	return t.write(record.TypeEndpoints, family, sockStream, 0, fields{
		layout.AtEndpointsObject: socket, layout.AtEndpointsLocalPort: l.Port(), layout.AtEndpointsRemotePort: r.Port(), layout.AtEndpointsSide: side,
		layout.AtEndpointsIPLocal:  chars(string(l.Addr().AsSlice()), layout.SizeofEndpointsIPLocal),
		layout.AtEndpointsIPRemote: chars(string(r.Addr().AsSlice()), layout.SizeofEndpointsIPRemote),
	})
}

func unixEndpoints(socket record.Object, path string) fields {
	return fields{layout.AtEndpointsObject: socket, layout.AtEndpointsPathLen: uint32(len(path)), layout.AtEndpointsPath: chars(path, layout.SizeofEndpointsPath)}
}

// UnixEndpoints gives a Unix socket its path. An abstract path starts with a NUL.
func (t *Thread) UnixEndpoints(socket record.Object, path string) *Thread {
	return t.write(record.TypeEndpoints, familyUnix, sockStream, 0, unixEndpoints(socket, path))
}

// UnixMate gives a Unix socket its path and its other end.
func (t *Thread) UnixMate(socket, mate record.Object, path string) *Thread {
	f := unixEndpoints(socket, path)
	f[layout.AtEndpointsMate] = mate
	return t.write(record.TypeEndpoints, familyUnix, sockStream, 0, f)
}

// Dialed announces an IP socket that is known to have connected, whatever its first call is.
func (t *Thread) Dialed(socket record.Object, local, remote string) *Thread {
	return t.ipEndpoints(socket, local, remote, layout.SideDialed)
}

// Accepted announces an IP socket that a listener is known to have accepted.
func (t *Thread) Accepted(socket record.Object, local, remote string) *Thread {
	return t.ipEndpoints(socket, local, remote, layout.SideAccepted)
}
