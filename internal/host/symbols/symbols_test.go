package symbols

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	goruntime "runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/host/proc"
)

func read(t *testing.T, e *entries, text string) {
	t.Helper()
	require.NoError(t, e.update(strings.NewReader(text), int64(len(text)), 1<<20))
}

func TestAPerfMapIsFollowedAsItGrowsAndIsRewritten(t *testing.T) {
	var e entries
	text := "\ufeff1000 2000 JS:*old a.js:1:1\r\nnonsense\n0x0000000000005000 0x10 void A.b(int)\n" + strings.Repeat("x", 3*maxLineBytes) + "9000 10 cut\n2000 10 py::ha"
	read(t, &e, text)
	assert.Equal(t, []string{"old a.js:1:1", "void A.b(int)", "[jit]", "[jit]"}, []string{e.find(0x2008), e.find(0x500f), e.find(0x5010), e.find(0x9000)})
	read(t, &e, text+"lf\n")
	assert.Equal(t, []string{"py::half", "old a.js:1:1"}, []string{e.find(0x2008), e.find(0x2010)})
	read(t, &e, "7000 10 anew\n"+strings.Repeat("\n", 2*len(text)))
	assert.Equal(t, []string{"[jit]", "anew"}, []string{e.find(0x2008), e.find(0x7000)})
}

func TestALargePerfMapKeepsItsEnd(t *testing.T) {
	var text strings.Builder
	for i := 1; i <= 10000; i++ {
		fmt.Fprintf(&text, "%x 10 f%d\n", i<<4, i)
	}
	var e entries
	require.ErrorContains(t, e.update(strings.NewReader(text.String()), int64(text.Len()), 1<<16), "older ones are left out")
	assert.Equal(t, []string{"[jit]", "f10000"}, []string{e.find(1 << 4), e.find(10000 << 4)})
	assert.LessOrEqual(t, e.bytes, 1<<16)
}

func FuzzPerfMap(f *testing.F) {
	f.Add("1000 ffffff a\n7fffffffffffffff 10 b\n", uint64(0x1000))
	f.Fuzz(func(t *testing.T, text string, address uint64) {
		var e entries
		for _, size := range []int{len(text) / 2, len(text)} {
			_ = e.update(strings.NewReader(text), int64(size), 1<<16)
			assert.LessOrEqual(t, e.bytes, 1<<16)
			assert.NotEmpty(t, e.find(address))
		}
	})
}

func loadKernel(functions ...proc.KernelFunction) (k kernel, err error) {
	err = k.load(func(visit func(proc.KernelFunction) bool) error {
		for _, f := range functions {
			visit(f)
		}
		return nil
	})
	return k, err
}

func TestKernelNames(t *testing.T) {
	k, err := loadKernel(
		proc.KernelFunction{Address: 0x1100, Name: []byte("read")},
		proc.KernelFunction{Address: 0x1000, Name: []byte("first")},
		proc.KernelFunction{Address: 0xc00000, Name: []byte("ext4_sync"), Module: []byte("[ext4]")},
		proc.KernelFunction{Address: 0xd00000, Name: []byte("bpf_prog_1"), Module: []byte("[bpf]")})
	require.NoError(t, err)
	for address, want := range map[uint64]string{1: unnamedKernel, 0x1190: "read_[k]", 0xa00000: unnamedKernel, 0xc00004: "ext4_sync_[k]", 0xd00004: "[bpf]_[k]"} {
		assert.Equal(t, want, k.name(address))
	}
	_, err = loadKernel(proc.KernelFunction{Name: []byte("read")})
	assert.ErrorContains(t, err, "CAP_SYSLOG")
}

// The whole layout points into the fuzzer's bytes.
func FuzzHotspot(f *testing.F) {
	f.Add(bytes.Repeat(binary.LittleEndian.AppendUint64(nil, 16), 64), uint64(16))
	f.Fuzz(func(t *testing.T, memory []byte, address uint64) {
		newHotspot(bytes.NewReader(memory), 0, 8)
		h := hotspot{bytes.NewReader(memory), map[string]uint64{"data": 8, "VirtualSpace::_high": 8, "CodeHeap::_segmap": 16, "Symbol::_body": 2}, map[uint64]javaCode{}}
		assert.LessOrEqual(t, max(len(h.code(address).name), len(h.method(address))), maxNameBytes)
	})
}

func TestTheEnvironmentsOwnSettingsPrevail(t *testing.T) {
	assert.Subset(t, WithPerfMaps([]string{"PYTHONPERFSUPPORT=0", "NODE_OPTIONS=-r a"}),
		[]string{"PYTHONPERFSUPPORT=0", "NODE_OPTIONS=--perf-basic-prof --interpreted-frames-native-stack -r a", "DOTNET_PerfMapEnabled=3"})
}

func imageOf(t *testing.T, pid int) Image {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(t, err)
	stack, err := strconv.ParseUint(strings.Fields(string(stat))[27], 10, 64)
	require.NoError(t, err)
	return Image{PID: uint32(pid), Stack: stack}
}

func library(t *testing.T, limit int) *Library {
	l := New(limit, func(err error) { t.Error(err) }, func(error) {})
	t.Cleanup(l.Close)
	return l
}

// The runtime's own reading of its tables is the truth.
func TestGosNamesAndInliningAgreeWithTheRuntime(t *testing.T) {
	p, inlined := library(t, 1<<26).Process(imageOf(t, os.Getpid()), "", true), 0
	for _, function := range []any{strings.Fields, fmt.Fprintf, (*entries).update, time.Parse} {
		for entry, offset := reflect.ValueOf(function).Pointer(), uintptr(0); offset < 256; offset += 4 {
			pc := entry + offset
			names := p.Stack(nil, []uint64{uint64(pc)}, true).Names()
			if goruntime.FuncForPC(pc).Entry() == entry {
				assert.Equal(t, goruntime.FuncForPC(entry).Name(), names[0])
			}
			if want := goruntime.FuncForPC(pc).Name(); !strings.Contains(want, "[...]") {
				assert.Equal(t, want, names[len(names)-1])
			}
			inlined += len(names) - 1
		}
	}
	assert.Positive(t, inlined)
}

func TestAnEarlierProgramWithThePidIsNotTakenForThisOne(t *testing.T) {
	image := imageOf(t, os.Getpid())
	image.Stack++
	assert.Equal(t, []string{"[exited]"}, library(t, 1<<26).Process(image, "", false).Stack(nil, nil, false).Names())
}

func TestTablesAreDroppedAtTheLimitAndFilesClosedAtTheEnd(t *testing.T) {
	open := func() int {
		files, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(files)
	}
	require.NoError(t, exec.Command("/bin/true").Run()) // Go keeps what it opens for its first child
	before, l := open(), library(t, 1)
	child := exec.Command("/bin/cat")
	in, _ := child.StdinPipe()
	out, _ := child.StdoutPipe()
	require.NoError(t, child.Start())
	_, _ = in.Write([]byte{0})
	_, err := out.Read(make([]byte, 1))
	require.NoError(t, err)
	p := l.Process(imageOf(t, child.Process.Pid), "", false)
	_, isCode := p.Rule(p.regions[0].End-pageBytes, true)
	require.True(t, isCode)
	held := l.Bytes()
	l.trim(nil)
	assert.Less(t, l.Bytes(), held)

	require.NoError(t, in.Close())
	require.NoError(t, child.Wait())
	for _, m := range l.modules {
		m.used = m.used.Add(-2 * keepUnused)
	}
	for range 2 {
		l.swept = time.Time{}
		l.Tidy()
	}
	assert.Zero(t, len(l.processes)+len(l.modules))
	assert.Equal(t, before, open())
}

func TestManyPerfMapsInOneRoundStayNearTheLimit(t *testing.T) {
	const limit = 1 << 16
	path := filepath.Join(t.TempDir(), "perf.map")
	require.NoError(t, os.WriteFile(path, bytes.Repeat([]byte("1000 10 f\n"), 400), 0o644))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	l := library(t, limit)
	var p *Process
	for pid := range uint32(50) {
		p = &Process{library: l, user: uint32(os.Getuid())}
		p.jit.process, l.processes[Image{PID: pid}] = p, p
		require.NoError(t, p.jit.readFile(file))
	}
	assert.Less(t, l.Bytes(), 3*limit)
	l.Tidy()
	require.NoError(t, p.jit.readFile(file))
	assert.Equal(t, "f", p.jit.find(0x1000))
}
