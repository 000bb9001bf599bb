package hostile

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/underspan/underspan/testbed/internal/harness"
)

const curl = "/usr/bin/curl"

// ask posts an empty message as some user, and returns the answer with its headers.
func (n *node) ask(who []string, url string, flags ...string) string {
	n.t.Helper()
	return n.run(who, curlPost(url), flags).Output()
}

func curlPost(url string) []string {
	return []string{curl, "--silent", "--include", "--noproxy", "*", "--header", "Content-Type: application/json", "--data", "{}", url}
}

// overGRPC returns how the first answer to an empty message fares, on a socket that is a user's.
func (n *node) overGRPC(user int, method string) codes.Code {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { assert.NoError(n.t, syscall.Fchown(int(fd), user, user)) })
	}}
	conn, err := grpc.NewClient("passthrough:///"+n.side, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		}))
	require.NoError(n.t, err)
	defer conn.Close()
	stream, err := conn.NewStream(n.t.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
	require.NoError(n.t, err)
	_ = stream.SendMsg(&emptypb.Empty{}) // a refusal may come first
	require.NoError(n.t, stream.CloseSend())
	return status.Code(stream.RecvMsg(&emptypb.Empty{}))
}

func bearer(token string) []string { return []string{"--header", "Authorization: Bearer " + token} }

func tokenIn(t *testing.T, p *harness.Process) string {
	link := regexp.MustCompile(`/#/\?token=(\w+)\n`)
	require.NoError(t, p.Await(func() bool { return link.MatchString(p.Output()) }))
	return link.FindStringSubmatch(p.Output())[1]
}

// serve runs a collector as the packages do: as a user of its own, with a store and the API.
func (n *node) serve(api string) (store string) {
	harness.Need(n.t, curl)
	store = filepath.Join(n.dir, "store")
	n.Process = harness.Collector(n.t, fmt.Sprintf(`
extensions: {store: {directory: %q}, api: {%s}}
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters: {kernel_store: {keep_above: 0s, sending_queue: {batch: {flush_timeout: 10ms}}}}
service: {extensions: [store, api], pipelines: {traces: {receivers: [otlp], exporters: [kernel_store]}}}`, store, api, n.http),
		slices.Concat(as(agent), n.underspan())...)
	resource, span := n.victim(alice)
	n.run(n.tenant("post", n.http, "SELECT secret", resource, span))
	return store
}

const search = "/underspan.v1.EvidenceService/SearchSpans"

func (n *node) awaitSecret(url string, flags ...string) {
	require.NoError(n.t, n.Await(func() bool { return strings.Contains(n.ask(nil, url, flags...), "SELECT secret") }))
}

func TestTheAPIAdmitsOnlyThoseWhoCouldReadTheStore(t *testing.T) {
	n := newNode(t)
	store, api := n.serve(fmt.Sprintf("endpoint: %q, allow_control: true", n.side)), "http://"+n.side
	n.awaitSecret(api + search)
	assert.Contains(t, n.ask(as(agent), api+search), "SELECT secret")

	const refused = `(?s)^HTTP/1.1 401 .*user 64002 may not read the store.*sudo underspan dashboard`
	for _, route := range []string{
		search, "/token", "/underspan.v1.DashboardService/GetOverview", "/underspan.v1.RecordingService/ListRecordings",
		"/underspan.v1.ProbeService/SetProbes", "/underspan.v1.LiveProbeService/ListLiveProbes",
	} {
		assert.Regexp(t, refused, n.ask(as(mallory), api+route), route)
	}
	for _, method := range []string{search, "/underspan.v1.EvidenceService/WatchVerdicts"} {
		assert.Equal(t, codes.OK, n.overGRPC(agent, method), method)
		assert.Equal(t, codes.Unauthenticated, n.overGRPC(mallory, method), method)
	}
	assert.Regexp(t, "^HTTP/1.1 403 ", n.ask(nil, api+"/token", "--header", "Origin: http://localhost:1"))
	assert.Regexp(t, "^HTTP/1.1 403 ", n.ask(nil, api+"/token", "--header", "Host: other.example"))

	link := n.underspan("dashboard", "--listen", n.side)
	denied := harness.Background(t, nil, slices.Concat(as(mallory), link)...)
	assert.ErrorContains(t, denied.Wait(), "user 64002 may not read the store")
	token := tokenIn(t, n.run(link))
	assert.Contains(t, n.ask(as(mallory), api+search, bearer(token)...), "SELECT secret")
	assert.Regexp(t, "(?s) 401 .*the token is wrong", n.ask(as(mallory), api+search, bearer(token[1:])...))
	assert.NotContains(t, n.Output(), token, "a log has more readers than the store")

	boxed, _ := n.inContainer("client", curlPost(api+search)...)
	assert.Contains(t, n.run(boxed).Output(), "not in the same container")

	require.NoError(t, os.Chmod(store+"/evidence.db", 0o644))
	assert.Regexp(t, refused, n.ask(as(mallory), api+search), "the directory is still closed")
	require.NoError(t, os.Chmod(store, 0o755))
	assert.Contains(t, n.ask(as(mallory), api+search), "SELECT secret")
}

func TestTheAPIOnAUnixSocketAdmitsTheSameUsers(t *testing.T) {
	n := newNode(t)
	socket := []string{"--unix-socket", filepath.Join(n.dir, "api.sock")}
	n.serve(fmt.Sprintf("endpoint: %q, transport: unix", socket[1]))
	require.NoError(t, os.Chmod(socket[1], 0o777))
	n.awaitSecret("http://localhost"+search, socket...)
	assert.Contains(t, n.ask(as(mallory), "http://localhost"+search, socket...), "user 64002 may not read the store")
}

func TestTheDashboardCommandAdmitsWhoRanItAndWhoHasItsLink(t *testing.T) {
	n := newNode(t)
	store := n.serve(fmt.Sprintf("endpoint: %q", n.side))
	n.awaitSecret("http://" + n.side + search)
	command := harness.Background(t, []string{fmt.Sprint("SUDO_UID=", alice)}, harness.Underspan(), "dashboard", "--store", store, "--listen", n.grpc)
	token, url := tokenIn(t, command), "http://"+n.grpc+search
	assert.Contains(t, n.ask(as(alice), url), "SELECT secret")
	assert.Contains(t, n.ask(as(agent), url), "SELECT secret", "it owns the store")
	assert.Contains(t, n.ask(as(mallory), url), "user 64002 may not read the store")
	assert.Contains(t, n.ask(as(mallory), url, bearer(token)...), "SELECT secret")
}
