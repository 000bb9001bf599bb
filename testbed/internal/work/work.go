// Package work holds the faults that the Go sample services suffer on request.
package work

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"

	"github.com/underspan/underspan/testbed/internal/keepalive"
)

// A Worker runs faults. It is safe for concurrent use.
type Worker struct {
	peerURL    string
	lockDir    string
	client     *http.Client
	database   *keepalive.Client
	spinsPerMS int
}

// New reads PEER_URL and LOCK_DIR from the environment, and calibrates the
// cpu fault unless SPINS_PER_MS is set.
func New() *Worker {
	spinsPerMS, err := strconv.Atoi(os.Getenv("SPINS_PER_MS"))
	if err != nil {
		spinsPerMS = Calibrate()
	}
	// The default of two idle connections would make most concurrent calls dial.
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	return &Worker{
		peerURL:    os.Getenv("PEER_URL"),
		lockDir:    os.Getenv("LOCK_DIR"),
		client:     &http.Client{Transport: otelhttp.NewTransport(transport)},
		database:   &keepalive.Client{Address: strings.TrimPrefix(os.Getenv("PEER_URL"), "http://")},
		spinsPerMS: spinsPerMS,
	}
}

// Do runs the fault that a query such as "fault=sleep&ms=50&id=7" names.
func (w *Worker) Do(ctx context.Context, rawQuery string) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return err
	}
	ms := 0
	if query.Has("ms") {
		ms, err = strconv.Atoi(query.Get("ms"))
		if err != nil {
			return err
		}
	}
	path := filepath.Join(w.lockDir, filepath.Base(query.Get("id")))

	switch fault := query.Get("fault"); fault {
	case "none":
	case "sleep":
		time.Sleep(time.Duration(ms) * time.Millisecond)
	case "sleep_in_span":
		_, span := otel.Tracer("work").Start(ctx, "wait")
		defer span.End()
		time.Sleep(time.Duration(ms) * time.Millisecond)
	case "peer":
		return w.callPeer(ctx, ms)
	case "queries":
		return w.query(ms)
	case "middleware":
		return w.callThroughMiddleware(ctx, ms)
	case "cpu":
		spin(ms * w.spinsPerMS)
	case "flock":
		return lockFile(path)
	case "pipe":
		return readPipe(path)
	default:
		return fmt.Errorf("unknown fault %q", fault)
	}
	return nil
}

func (w *Worker) callPeer(ctx context.Context, ms int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/?ms=%d", w.peerURL, ms), nil)
	if err != nil {
		return err
	}
	response, err := w.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the peer answered %s", response.Status)
	}
	return nil
}

// query waits for the peer twelve times, with pauses between, and makes no span.
func (w *Worker) query(ms int) error {
	for range 12 {
		if err := w.database.Get("/?ms=" + strconv.Itoa(ms)); err != nil {
			return err
		}
		time.Sleep(3 * time.Millisecond)
	}
	return nil
}

// callThroughMiddleware calls the peer inside six nested spans.
func (w *Worker) callThroughMiddleware(ctx context.Context, ms int) error {
	for _, name := range []string{"recover", "log", "cors", "session", "authorize", "handler"} {
		inner, span := otel.Tracer("middleware").Start(ctx, name)
		defer span.End()
		ctx = inner
	}
	return w.callPeer(ctx, ms)
}

func lockFile(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close() // Closing releases the lock.
	return os.NewSyscallError("flock", syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
}

// readPipe avoids os.File, which would park the goroutine on the runtime's
// poller instead of blocking its thread in the kernel.
func readPipe(path string) error {
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	_, err = syscall.Read(fd, make([]byte, 1))
	return errors.Join(os.NewSyscallError("read", err), syscall.Close(fd))
}

// spun receives spin's result, so that the compiler cannot drop the work.
var spun atomic.Uint64

func spin(n int) {
	x := uint64(1)
	for range n {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	spun.Store(x)
}

// Calibrate returns the spins in a millisecond. It takes the fastest of many
// short rounds, as that one is unlikely to have been preempted.
func Calibrate() int {
	const spins = 200_000
	fastest := time.Duration(math.MaxInt64)
	for range 50 {
		start := time.Now()
		spin(spins)
		fastest = min(fastest, time.Since(start))
	}
	return int(spins * time.Millisecond / fastest)
}
