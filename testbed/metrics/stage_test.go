package metrics

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const tolerance = 0.05

func compile(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "scenes")
	out, err := exec.Command("gcc", "-O1", "-Wall", "-Werror", "-pthread", "-o", program, "testdata/scenes.c").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

// stage runs the program of one scene, and compares its metrics with what the program measured itself.
type stage struct {
	*testing.T
	program string
	sinks   map[string]*sink

	service       string
	pid           int
	settled       time.Time
	input         io.WriteCloser
	output        *bufio.Scanner
	truth         map[string]float64
	before, after map[string]reading
}

var services atomic.Int64

// start runs a command as a service of its own, until it is ready.
func (s *stage) start(command ...string) {
	s.Helper()
	s.service, s.truth = fmt.Sprint("scene-", services.Add(1)), map[string]float64{}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.TempDir(), append(os.Environ(), "OTEL_SERVICE_NAME="+s.service), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.StdoutPipe()
	require.NoError(s, err)
	s.input, err = cmd.StdinPipe()
	require.NoError(s, err)
	require.NoError(s, cmd.Start())
	s.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	s.pid, s.output = cmd.Process.Pid, bufio.NewScanner(output)
	s.readUntil("ready")
	// When many start at once, a process is told from the others only once it is a second old.
	s.settled = time.Now().Add(time.Second)
}

func (s *stage) readUntil(word string) {
	s.Helper()
	for s.output.Scan() && s.output.Text() != word {
		name, value, _ := strings.Cut(s.output.Text(), " ")
		s.truth[name], _ = strconv.ParseFloat(value, 64)
	}
	require.Equal(s, word, s.output.Text(), "the program has ended")
}

func (s *stage) read() map[string]reading {
	readings, now := map[string]reading{}, time.Now()
	if now.Before(s.settled) {
		now = s.settled
	}
	for name, sink := range s.sinks {
		readings[name] = sink.after(s.T, now)
	}
	return readings
}

// play lets the program do its work, between two collections.
func (s *stage) play() {
	s.Helper()
	s.before = s.read()
	s.work()
	s.after = s.read()
}

func (s *stage) work() {
	s.Helper()
	_, err := s.input.Write([]byte{0})
	require.NoError(s, err)
	s.readUntil("done")
}

// An aspect is a figure of a series, from its points before and after.
type aspect struct {
	name string
	of   func(before, after point) float64
}

var (
	sum    = aspect{"sum", func(b, a point) float64 { return a.sum - b.sum }}
	count  = aspect{"count", func(b, a point) float64 { return a.count - b.count }}
	mean   = aspect{"mean", func(b, a point) float64 { return (a.sum - b.sum) / (a.count - b.count) }}
	level  = aspect{"level", func(_, a point) float64 { return a.sum }}
	median = aspect{"median", func(_, a point) float64 { return a.median }}
)

// expect compares what each receiver says of the program with the truth.
func (s *stage) expect(truth float64, a aspect, name string, with ...string) {
	s.Helper()
	with = append(with, "service.name="+s.service)
	for receiver := range s.sinks {
		before, _ := s.before[receiver].find(name, with...)
		after, _ := s.after[receiver].find(name, with...)
		s.compare(truth, a.of(before, after), fmt.Sprintf("%s: the %s of %s %v", receiver, a.name, name, with[:len(with)-1]))
	}
}

func (s *stage) compare(truth, got float64, what string) {
	s.Helper()
	line := fmt.Sprintf("%s is %.6g, for %.6g (%+.1f%%)", what, got, truth, 100*(got/truth-1))
	if truth > 0 && math.Abs(got/truth-1) <= tolerance {
		s.Log(line)
	} else {
		s.Error(line)
	}
}

// perform runs scenes side by side, each as a subtest.
func perform(t *testing.T, program string, sinks map[string]*sink, scenes map[string]func(*stage)) {
	var running sync.WaitGroup
	for name, scene := range scenes {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { scene(&stage{T: t, program: program, sinks: sinks}) })
		})
	}
	running.Wait()
}

// field returns the nth number after a word in a file, counted from 0.
func (s *stage) field(file, word string, n int) float64 {
	s.Helper()
	text, err := os.ReadFile(file)
	require.NoError(s, err)
	_, rest, found := strings.Cut(string(text), word)
	require.True(s, found, "%s has no %s", file, word)
	number, err := strconv.ParseFloat(strings.Fields(rest)[n], 64)
	require.NoError(s, err)
	return number
}

// closing fails if a fault could not be made, and takes it apart after the program has ended.
func closing[T io.Closer](fault T, err error) func(*stage) T {
	return func(s *stage) T {
		s.Helper()
		require.NoError(s, err)
		s.Cleanup(func() { require.NoError(s, fault.Close()) })
		return fault
	}
}
