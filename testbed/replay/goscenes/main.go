// Command goscenes is the Go part of the replay corpus. Its first argument names a scene.
package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var scenes map[string]func(args []string)

func main() {
	scenes = map[string]func(args []string){
		"client": client, "pool": pool, "server": server, "inputs": inputs, "within": within,
		"timeout": timeout, "busy": busy, "resolve": resolve, "many": many, "idle": idle,
	}

	scenes[os.Args[1]](os.Args[2:])
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Println("error:", err)
		os.Exit(3)
	}
	return value
}

func get(c *http.Client, url string) string {
	request := must(http.NewRequest(http.MethodGet, url, nil))
	request.Header.Set("traceparent", fmt.Sprintf("00-%016x%016x-%016x-01", mathrand.Uint64(), mathrand.Uint64(), mathrand.Uint64()))
	response := must(c.Do(request)) //nolint:bodyclose // it cannot see through must
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if len(body) > 100 {
		return fmt.Sprintf("%x", sha256.Sum256(body))
	}
	return string(body)
}

func client(args []string) {
	c := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for _, path := range []string{"/a", "/b?sleep=30ms", "/big"} {
		start := time.Now()
		fmt.Println(get(c, args[0]+path), time.Since(start))
	}
}

func pool(args []string) {
	var wg sync.WaitGroup
	bodies := make([]string, 8)
	for i := range bodies {
		wg.Go(func() {
			for n := range 5 {
				bodies[i] += get(http.DefaultClient, fmt.Sprintf("%s/%d/%d?sleep=%dms", args[0], i, n, (i+n)%4))
			}
		})
	}
	wg.Wait()
	fmt.Println(strings.Join(bodies, "\n"))
}

func server(args []string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	s := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		body := get(http.DefaultClient, args[0]+r.URL.Path)
		log.Println(r.RemoteAddr, r.URL.Path, time.Since(start))
		fmt.Fprint(w, body)
	})}
	log.SetFlags(log.Lmicroseconds)
	fmt.Println("listening on", listener.Addr())
	go s.Serve(listener) //nolint:errcheck // it ends by Shutdown
	<-ctx.Done()
	fmt.Println("stopped:", s.Shutdown(context.Background()))
}

func inputs(args []string) {
	fmt.Println(mathrand.Uint64(), time.Now().UnixNano(), os.Getpid(), os.Getppid(), rand.Text(), must(os.Hostname()))
	fmt.Printf("%s", must(os.ReadFile(args[0])))
	fmt.Printf("%s", must(exec.Command("date", "+%s.%N").Output()))
	ticker := time.NewTicker(20 * time.Millisecond)
	for range 3 {
		<-ticker.C
		fmt.Println(time.Now().UnixNano(), rand.Text(), mathrand.Uint64(), slices.Collect(maps.Keys(scenes)))
	}
}

func within([]string) {
	var served atomic.Int32
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, served.Add(1)) }))
	defer s.Close()
	for range 3 {
		fmt.Println(s.URL, get(s.Client(), s.URL), served.Load())
	}
}

func timeout(args []string) {
	fmt.Println(get(&http.Client{Timeout: must(time.ParseDuration(args[1]))}, args[0]))
}

// busy needs its timers to fire, and its GC to run, while no thread blocks.
func busy([]string) {
	var stop atomic.Bool
	var wg sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for !stop.Load() {
				continue
			}
		})
	}
	time.Sleep(30 * time.Millisecond)
	runtime.GC()
	stop.Store(true)
	wg.Wait()
	fmt.Println("stopped")
}

func many(args []string) {
	for n := range must(strconv.Atoi(args[1])) {
		fmt.Println(get(http.DefaultClient, fmt.Sprint(args[0], "/", n)))
	}
}

func idle(args []string) {
	for n := range 60 {
		fmt.Println(get(http.DefaultClient, fmt.Sprint(args[0], "/", n)), time.Now())
		time.Sleep(time.Second)
	}
}

func resolve(args []string) {
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", args[0])
	}}
	fmt.Println(resolver.LookupIP(context.Background(), "ip4", "payments.test."))
}
