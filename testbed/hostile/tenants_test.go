package hostile

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

const likeACollector = "Collector/1 (linux/amd64)"

func assertReveals(t *testing.T, traces map[string][]explained.Span, names ...string) {
	t.Helper()
	for _, name := range names {
		assert.Contains(t, text(traces[name]), "secret.db", name)
	}
}

func assertRefused(t *testing.T, traces map[string][]explained.Span, names ...string) {
	t.Helper()
	for _, name := range names {
		require.Len(t, traces[name], 1, name)
		assert.Equal(t, map[string]any{attr.Join: "none", attr.Unexplained: "refused", attr.Confidence: 0.0}, traces[name][0].Attributes().AsRaw(), name)
	}
}

// relay starts a stock pipeline that passes spans on by gRPC, and returns its address.
func (n *node) relay(user int) string {
	address := harness.FreeAddress()
	harness.Collector(n.t, fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters: {otlp_grpc: {endpoint: %q, tls: {insecure: true}, sending_queue: {enabled: false}}}
service: {pipelines: {traces: {receivers: [otlp], exporters: [otlp_grpc]}}}`, address, n.grpc), append(as(user), n.share(harness.Underspan()))...)
	return address
}

func (n *node) inContainer(name string, command ...string) (wrapped []string, id string) {
	wrapped, id, err := harness.Container(filepath.Join(n.dir, name), nil, command...)
	require.NoError(n.t, err)
	return wrapped, id
}

func TestAFalsePidRevealsNothingOfAnotherTenant(t *testing.T) {
	for name, ebpf := range map[string]string{"by the timeline": "", "by the socket's owner": "probes: {sockets: {enabled: false}}"} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			_, side, _ := net.SplitHostPort(n.side)
			n.start(ebpf, fmt.Sprintf("senders: {trusted: {users: [%d], ports: [%s]}}", agent, side))
			resource, span := n.victim(alice)
			posting := func(address, name string, agent ...string) []string {
				return append([]string{"post", address, name, resource, span}, agent...)
			}
			for name, user := range map[string]int{"root": 0, "the same user": alice, "a trusted user": agent, "another user": mallory} {
				n.run(as(user), n.tenant(posting(n.http, name)...))
			}
			n.run(as(mallory), n.tenant(posting(n.side, "a trusted port")...))
			n.run(as(mallory), n.tenant(posting(n.http, "a false collector", likeACollector)...))
			n.run(n.tenant("as", strconv.Itoa(mallory)), posting(n.http, "a worker that was root"))
			n.run(n.tenant(posting(n.relay(agent), "a trusted relay")...))
			n.run(n.tenant(posting(n.relay(mallory), "another user's relay")...))

			traces := n.finish()
			assertReveals(t, traces, "root", "the same user", "a trusted user", "a trusted port", "a trusted relay")
			assertRefused(t, traces, "another user", "a false collector", "a worker that was root", "another user's relay")
			assert.Equal(t, 1, strings.Count(n.Output(), "may not speak for"), n.Output())
			assert.Contains(t, n.Output(), fmt.Sprintf(`"user": %d`, mallory))
		})
	}
}

func TestAContainerSpeaksOnlyForItself(t *testing.T) {
	n := newNode(t)
	n.start("", "")
	resource, span := n.victim(0)
	// Another process of the container posts the victim's span.
	script := `"$0" "$1" wait "$2" >"$2.json" && "$0" "$1" post "$3" "its own" '{"process.pid": "PID"}' "$2.json"`
	secret := filepath.Join(n.dir, "boxed-secret.db")
	command, id := n.inContainer("victim", slices.Concat([]string{"sh", "-c", script}, n.tenant(secret, n.http))...)
	n.run(command)
	boxed := secret + ".json"
	require.NoError(t, os.Chmod(boxed, 0o644))

	byID, byName := fmt.Sprintf(`{"process.pid": "PID", "container.id": %q}`, id), fmt.Sprintf(`{"process.pid": "PID", "host.name": %q}`, id[:12])
	n.run(n.tenant("post", n.http, "root outside", byID, boxed))
	n.run(as(mallory), n.tenant("post", n.http, "a user outside", byID, boxed))
	for name, claim := range map[string][]string{
		"by id": {byID, boxed}, "by id alone": {fmt.Sprintf(`{"container.id": %q}`, id), boxed},
		"by host name": {byName, boxed}, "for the host": {resource, span},
	} {
		command, _ := n.inContainer(name, n.tenant(append([]string{"post", n.http, name}, claim...)...)...)
		n.run(command)
	}
	traces := n.finish()
	assertReveals(t, traces, "its own", "root outside")
	assertRefused(t, traces, "a user outside", "by id", "by id alone", "by host name", "for the host")
}

func TestASidecarSpeaksForWhatSharesItsNetwork(t *testing.T) {
	n := newNode(t)
	n.start("", "", "unshare", "-n", "sh", "-c", `ip link set lo up && exec "$@"`, "sh")
	inPod := []string{"nsenter", "-n", "-t", strconv.Itoa(n.Process.Process.Pid), "unshare", "-pf", "--kill-child"}
	secret := filepath.Join(n.dir, "secret.db")
	// As in a pod, the two live at the same time, each with its own PID namespace.
	n.run([]string{"mkfifo", "-m", "666", secret + ".json"})
	sidecar := harness.Background(t, nil, slices.Concat(inPod, as(agent), n.tenant("post", n.http, "sidecar", `{"process.pid": "PID"}`, secret+".json", likeACollector))...)
	require.NoError(t, sidecar.AwaitOutput("reading"))
	span := n.run(inPod, as(alice), n.tenant("wait", secret)).Output()
	require.NoError(t, os.WriteFile(secret+".json", []byte(span), 0))
	require.NoError(t, sidecar.Wait())
	assertReveals(t, n.finish(), "sidecar")
}
