package zoo

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Client calls a service, and plays the other side of its faults: the slow peer,
// the lock's holder, the pipe's writer.
type Client struct {
	// Address is where the service is to listen.
	Address string

	scheme, dir string
	http        *http.Client
	grpc        *grpc.ClientConn
	peer        *httptest.Server
}

// NewClient returns the client of a service that is yet to start. It keeps its locks and pipes in dir.
func NewClient(s Service, dir string) (c *Client, err error) {
	transport := &http.Transport{MaxIdleConnsPerHost: 2 * Concurrency}
	c = &Client{Address: harness.FreeAddress(), scheme: "http", dir: dir, http: &http.Client{Transport: transport}}
	c.peer = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ms, _ := strconv.Atoi(r.FormValue("ms"))
		time.Sleep(time.Duration(ms) * time.Millisecond)
		fmt.Fprintln(w, "ok")
	}))
	if s.grpc {
		c.grpc, err = grpc.NewClient(c.Address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	}
	if s.tls {
		c.scheme = "https"
		transport.TLSClientConfig, err = writeCertificate(dir)
	}
	return c, err
}

// writeCertificate borrows the one that httptest has for loopback.
func writeCertificate(dir string) (*tls.Config, error) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return &tls.Config{RootCAs: roots}, errors.Join(err, os.WriteFile(filepath.Join(dir, "tls.pem"), both, 0o600))
}

// Env is the environment that the service needs.
func (c *Client) Env() []string {
	env := []string{"ADDR=" + c.Address, "PEER_URL=" + c.peer.URL, "LOCK_DIR=" + c.dir}
	if c.scheme == "https" {
		env = append(env, "TLS_CERT="+filepath.Join(c.dir, "tls.pem"), "TLS_KEY="+filepath.Join(c.dir, "tls.pem"))
	}
	return env
}

// Close stops the slow peer, and closes the connections.
func (c *Client) Close() {
	c.peer.Close()
	c.http.CloseIdleConnections()
	if c.grpc != nil {
		_ = c.grpc.Close()
	}
}

// Send makes one request, and returns its trace id once it is answered.
func (c *Client) Send(ctx context.Context, r Request) (trace pcommon.TraceID, err error) {
	var parent pcommon.SpanID
	_, _ = rand.Read(trace[:]) // never fails
	_, _ = rand.Read(parent[:])
	release, err := c.obstruct(r, filepath.Join(c.dir, trace.String()))
	if err != nil {
		return trace, err
	}
	defer release()
	query := fmt.Sprintf("fault=%s&ms=%d&id=%s", r.Fault, r.Lasts.Milliseconds(), trace)
	traceparent := fmt.Sprintf("00-%s-%s-01", trace, parent)
	if c.grpc != nil {
		ctx = metadata.AppendToOutgoingContext(ctx, "traceparent", traceparent)
		return trace, c.grpc.Invoke(ctx, "/zoo.Zoo/Work", wrapperspb.String(query), &wrapperspb.StringValue{}, grpc.WaitForReady(true))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.scheme+"://"+c.Address+"/work?"+query, nil)
	if err != nil {
		return trace, err
	}
	request.Header.Set("traceparent", traceparent)
	response, err := c.http.Do(request)
	if err != nil {
		return trace, err
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return trace, errors.Join(fmt.Errorf("%s: %s: %s", query, response.Status, body), err)
	}
	return trace, nil
}

// obstruct holds the lock, or keeps the pipe empty, for as long as the request says. Java takes a record lock and
// the other runtimes an flock, and the two kinds do not conflict with each other.
func (c *Client) obstruct(r Request, path string) (release func(), err error) {
	if r.Fault == "pipe" {
		err = unix.Mkfifo(path, 0o600)
	} else if r.Fault != "flock" {
		return func() {}, nil
	}
	file, openErr := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	err = errors.Join(err, openErr)
	if err != nil {
		return nil, err
	}
	if r.Fault == "pipe" {
		time.AfterFunc(r.Lasts, func() { _, _ = file.WriteString("x") })
		return func() { _ = file.Close() }, nil
	}
	err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	time.AfterFunc(r.Lasts, func() { _ = file.Close() })
	return func() {}, err
}
