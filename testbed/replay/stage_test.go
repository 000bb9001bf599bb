package replay

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

const (
	python = "/usr/bin/python3"
	pgBin  = "/usr/lib/postgresql/15/bin/"
)

// built holds the programs that the tests compile.
var built string

func TestMain(m *testing.M) {
	var err error
	built, err = os.MkdirTemp("", "replay-programs")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	// Many of the tests wait on real time. The command line, which is read later, overrides this.
	if err := flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+1)); err != nil {
		panic(err)
	}
	m.Run()
}

func testdata(name string) string { return harness.Path("testbed", "replay", "testdata", name) }

func compile(command ...string) func() error {
	return sync.OnceValue(func() error {
		args := slices.Clone(command)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "BUILT", built)
		}
		if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
}

var (
	compileC    = compile("gcc", "-O1", "-pthread", "-o", "BUILT/c", testdata("scenes.c"))
	compileGo   = compile("go", "build", "-ldflags=-s -w", "-o", "BUILT/go", "./goscenes")
	compileJava = compile("javac", "-d", "BUILT", testdata("Scenes.java"))
)

// stage holds the servers and files of one recording. They are taken away before any replay.
type stage struct {
	*testing.T
	dir, recording string
	stdin          string
	stops          []func()
	// drive acts on the program while it is recorded.
	drive func(*running)
}

func newStage(t *testing.T) *stage {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("record and replay are amd64 only")
	}
	harness.Need(t)
	t.Parallel()
	s := &stage{T: t, dir: t.TempDir(), recording: filepath.Join(t.TempDir(), "run.rec")}
	t.Cleanup(s.strike)
	return s
}

func (s *stage) strike() {
	for _, stop := range s.stops {
		stop()
	}
	s.stops = nil
	require.NoError(s, os.RemoveAll(s.dir))
}

func (s *stage) tool(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		harness.Need(s.T, name)
	}
	return path
}

// scene is the command for a scene of one of the languages' programs.
func (s *stage) scene(language string, args ...string) []string {
	switch language {
	case "python":
		return append([]string{s.tool(python), testdata("scenes.py")}, args...)
	case "node":
		return append([]string{s.tool("node"), testdata("scenes.js")}, args...)
	case "java":
		s.tool("javac")
		require.NoError(s, compileJava())
		return append([]string{s.tool("java"), "-XX:-UsePerfData", "-cp", built, "Scenes"}, args...)
	case "c":
		s.tool("gcc")
		require.NoError(s, compileC())
	default:
		require.NoError(s, compileGo())
	}
	return append([]string{filepath.Join(built, language)}, args...)
}

func (s *stage) file(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// answer never says the same twice, so only a recording can repeat it.
func answer(w http.ResponseWriter, r *http.Request) {
	pause, _ := time.ParseDuration(r.URL.Query().Get("sleep"))
	time.Sleep(pause)
	switch r.URL.Path {
	case "/big":
		_, _ = io.CopyN(w, rand.Reader, 1<<20)
	case "/sum":
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%x", sha256.Sum256(body))
	default:
		fmt.Fprint(w, r.URL.Path, " is ", rand.Text())
	}
}

func (s *stage) serve(start func(http.Handler) *httptest.Server) string {
	server := start(http.HandlerFunc(answer))
	s.stops = append(s.stops, server.Close)
	return server.URL
}

func (s *stage) http() string  { return s.serve(httptest.NewServer) }
func (s *stage) https() string { return s.serve(httptest.NewTLSServer) }

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

func (s *stage) udp(address string, reply func([]byte) []byte) string {
	conn, err := net.ListenPacket("udp", address)
	require.NoError(s, err)
	s.stops = append(s.stops, func() { conn.Close() })
	go func() {
		for query := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(query)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(reply(query[:n]), from)
		}
	}()
	return conn.LocalAddr().String()
}

// daemon starts a server, and returns its port.
func (s *stage) daemon(ready string, command func(port string) []string) string {
	free := port(harness.FreeAddress())
	p := harness.Background(s.T, nil, command(free)...)
	require.NoError(s, p.AwaitOutput(ready))
	s.stops = append(s.stops, func() { _ = p.Stop() })
	return free
}

func (s *stage) redis() string {
	return s.daemon("Ready to accept", func(port string) []string {
		return []string{s.tool("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", s.dir}
	})
}

func (s *stage) postgres() string {
	data, err := os.MkdirTemp("", "replay-postgres")
	require.NoError(s, err)
	require.NoError(s, os.Chown(data, 65534, 65534))
	s.Cleanup(func() { os.RemoveAll(data) })
	nobody := []string{s.tool("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-C", data}
	setup := harness.Background(s.T, nil, append(nobody, s.tool(pgBin+"initdb"), "--no-sync", "--no-locale", "-U", "test", "-A", "scram-sha-256", "--pwfile=/proc/sys/kernel/ostype", "db")...)
	require.NoError(s, setup.Wait())
	return s.daemon("ready to accept", func(port string) []string {
		return append(nobody, pgBin+"postgres", "-D", "db", "-h", "127.0.0.1", "-p", port, "-k", data, "-F")
	})
}

type outcome struct {
	Status         int
	Stdout, Stderr string
}

// running is a command of ours whose output can be awaited.
type running struct {
	*exec.Cmd
	mu     sync.Mutex
	stdout bytes.Buffer
}

func (r *running) Write(b []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stdout.Write(b)
}

func (r *running) output() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stdout.String()
}

func (s *stage) await(r *running, text string) {
	require.Eventually(s, func() bool { return strings.Contains(r.output(), text) }, harness.MaxWait, 5*time.Millisecond)
}

func (s *stage) underspan(drive func(*running), args ...string) outcome {
	ctx, cancel := context.WithTimeout(context.Background(), harness.MaxWait)
	defer cancel()
	var stderr strings.Builder
	r := &running{Cmd: exec.CommandContext(ctx, harness.Underspan(), args...)}
	r.Stdout, r.Stderr, r.Dir = r, &stderr, filepath.Dir(s.recording)
	// No proxy and no settings of the user's may take a program off loopback.
	r.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "PGPASSWORD=Linux", "PYTHONDONTWRITEBYTECODE=1", "LANG=C.UTF-8"}
	if args[0] == "record" {
		r.Stdin = strings.NewReader(s.stdin)
	}
	require.NoError(s, r.Start())
	if drive != nil {
		drive(r)
	}
	_ = r.Wait()
	require.NoError(s, ctx.Err(), "it hung:\n%s\n%s", r.output(), &stderr)
	return outcome{r.ProcessState.ExitCode(), r.output(), stderr.String()}
}

// record runs a command, and then takes away its servers and files.
func (s *stage) record(command []string, flags ...string) outcome {
	defer s.strike()
	return s.underspan(s.drive, slices.Concat([]string{"record", "--out", s.recording}, flags, []string{"--"}, command)...)
}

func (s *stage) replay(args ...string) outcome {
	return s.underspan(nil, append([]string{"replay", s.recording}, args...)...)
}

// visit has the recorded server asked for some paths, and then stopped.
func (s *stage) visit(paths ...string) {
	s.drive = func(r *running) {
		s.await(r, "\n")
		address, _, _ := strings.Cut(strings.TrimPrefix(r.output(), "listening on "), "\n")
		client := &http.Client{Transport: &http.Transport{}}
		for _, path := range paths {
			response, err := client.Get("http://" + address + path)
			require.NoError(s, err)
			body, err := io.ReadAll(response.Body)
			response.Body.Close()
			require.NoError(s, err)
			require.Contains(s, string(body), path+" is ")
		}
		client.CloseIdleConnections()
		require.NoError(s, r.Process.Signal(syscall.SIGTERM))
	}
}

// refusing returns the URL of a port that is ours, and does not listen.
func (s *stage) refusing() string {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(s, err)
	s.stops = append(s.stops, func() { syscall.Close(fd) })
	require.NoError(s, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(fd)
	require.NoError(s, err)
	return fmt.Sprint("http://127.0.0.1:", address.(*syscall.SockaddrInet4).Port)
}

// withholding returns the URL of a server that answers only once its client has left.
func (s *stage) withholding() (url string, asked *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s, err)
	s.stops, asked = append(s.stops, func() { listener.Close() }), new(atomic.Bool)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			n, _ := io.Copy(io.Discard, conn)
			asked.Store(n > 0)
			time.Sleep(50 * time.Millisecond)
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\n/a is late")
			conn.Close()
		}
	}()
	return "http://" + listener.Addr().String(), asked
}
