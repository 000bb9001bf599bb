package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Clients send for incidentLasts, and the next incident begins incidentGap after their last answer.
	incidentLasts, incidentGap = 3 * time.Second, 300 * ms
	requestTimeout             = 40 * time.Second
	maxClients                 = 32
)

// load sends requests to one life of a service, and keeps what it learns of each.
type load struct {
	life     *life
	fixtures *fixtures
	// clients each keep one connection alive.
	clients [maxClients]*http.Client
	// queries is how many quick queries in a row make a slow request.
	queries int

	mu       sync.Mutex
	requests []Request
}

func newLoad(l *life, f *fixtures) *load {
	ld := &load{life: l, fixtures: f, queries: warmQueries}
	for i := range ld.clients {
		// A connection is given up before Node's or gunicorn's own idle timeout could close it under a request.
		ld.clients[i] = &http.Client{Timeout: requestTimeout, Transport: &http.Transport{IdleConnTimeout: 1500 * ms}}
	}
	return ld
}

func (ld *load) close() {
	for _, client := range ld.clients {
		client.CloseIdleConnections()
	}
}

// expand fills in a path's placeholders, except {fifo}. A server's placeholder is its URL up to the value of ms.
func (ld *load) expand(path string, lasts time.Duration) string {
	at := func(address string) string { return url.QueryEscape("http://" + address + "/?ms=") }
	f := ld.fixtures
	_, port, _ := net.SplitHostPort(f.upstream)
	return strings.NewReplacer("{ms}", fmt.Sprint(lasts.Milliseconds()), "{queries}", fmt.Sprint(ld.queries),
		"{upstream}", at(f.upstream), "{nginx}", at(f.nginx), "{nginx_keepalive}", at(f.nginxKeepAlive), "{haproxy}", at(f.haproxy),
		"{new_name}", at(fmt.Sprintf("h%x.stacks.test:%s", rand.Uint64(), port))).Replace(path)
}

// send sends a request whose Path is still to be expanded, and keeps it.
func (ld *load) send(client int, r Request) Request {
	r.Trace, r.Path = fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()), ld.expand(r.Path, r.Asked)
	if err := ld.sendWithFIFO(client, &r); err != nil {
		r.Status, r.Error = 0, err.Error()
	}
	ld.mu.Lock()
	defer ld.mu.Unlock()
	ld.requests = append(ld.requests, r)
	return r
}

// sendWithFIFO gives a request the FIFO that it asks for. Only Node needs one, having no call that sleeps on its pool.
func (ld *load) sendWithFIFO(client int, r *Request) error {
	path, asks := strings.CutSuffix(r.Path, "{fifo}")
	r.Path = path
	if !asks || ld.life.stack.Runtime != "node" {
		return ld.exchange(client, r)
	}
	fifo := ld.fixtures.path(r.Trace + ".fifo")
	remove, err := slowFIFO(fifo, r.Asked)
	if err != nil {
		return err
	}
	r.Path += "&path=" + url.QueryEscape(fifo)
	return errors.Join(ld.exchange(client, r), remove())
}

func (ld *load) exchange(client int, r *Request) error {
	var wrote atomic.Int64
	ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { wrote.Store(time.Now().UnixNano()) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+ld.life.address+r.Path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("traceparent", fmt.Sprintf("00-%s-%016x-01", r.Trace, rand.Uint64()|1))
	response, err := ld.clients[client].Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	r.Sent, r.Done = time.Unix(0, wrote.Load()), time.Now().Round(0)
	r.Status, r.Timing = response.StatusCode, parseServerTiming(response.Header.Values("Server-Timing"))
	return err
}

// isReady keeps no request, since a service that is starting may refuse any number.
func (ld *load) isReady() bool {
	r := Request{Trace: fmt.Sprintf("%032x", rand.Uint64()|1), Path: "/ready"}
	return ld.exchange(0, &r) == nil && r.Status == http.StatusOK
}

// suffer runs an incident's clients. It reports false if the incident does not apply to the service.
func (ld *load) suffer(in Incident) (applies bool) {
	if in.before != "" && ld.send(0, Request{Path: in.before}).Status == http.StatusNotFound {
		return false
	}
	var wg sync.WaitGroup
	var notFound atomic.Bool
	end, next := time.Now().Add(cmp.Or(in.lasts, incidentLasts)), 0
	for _, r := range in.roles {
		for range r.clients {
			client := next
			next++
			wg.Go(func() {
				for time.Sleep(rand.N(r.think)); time.Now().Before(end) && !notFound.Load(); time.Sleep(r.think/2 + rand.N(r.think)) {
					asked := (r.lasts + rand.N(r.lasts/2+1)).Truncate(ms)
					if ld.send(client, Request{Incident: in.Name, Role: r.name, Path: r.path, Asked: asked}).Status == http.StatusNotFound {
						notFound.Store(true)
					}
				}
			})
		}
	}
	wg.Wait()
	if in.after != "" {
		ld.send(0, Request{Path: in.after})
	}
	time.Sleep(incidentGap)
	return !notFound.Load()
}
