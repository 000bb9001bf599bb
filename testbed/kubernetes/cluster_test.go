package kubernetes

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

func TestMain(m *testing.M) { machine.Main(m) }

const (
	nodeName    = "node-1"
	nodeAddress = "192.0.2.1"
	apiAddress  = "127.0.0.1:6443"
	relayPort   = "443"
)

type object = map[string]any

// cluster is etcd and kube-apiserver, with RBAC on and privileged containers refused.
type cluster struct {
	t                 *testing.T
	server            *harness.Process
	client            *http.Client
	token, kubeconfig string
	ca                []byte
}

func newCluster(t *testing.T) *cluster {
	dir, c := t.TempDir(), &cluster{t: t, token: rand.Text()}
	machine.Run(t, nil, "ip", "address", "add", nodeAddress+"/32", "dev", "lo")
	t.Cleanup(func() { machine.Run(t, nil, "ip", "address", "del", nodeAddress+"/32", "dev", "lo") })
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	keyFile := harness.File(t, "key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
	start := func(command ...string) *harness.Process {
		p, err := harness.Start(nil, command...)
		require.NoError(t, err)
		t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
		return p
	}
	require.NoError(t, start(machine.Program("etcd"), "--data-dir", "/run/etcd-"+rand.Text()).AwaitPort("127.0.0.1:2379"))
	c.server = start(machine.Program("kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address="+nodeAddress, "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=198.51.100.0/24", "--authorization-mode=RBAC", "--allow-privileged=false",
		"--token-auth-file="+harness.File(t, "tokens", c.token+",admin,admin,system:masters\n"),
		"--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer=https://"+nodeAddress)
	require.NoError(t, c.server.AwaitPort(apiAddress))

	certificate := filepath.Join(dir, "apiserver.crt")
	c.ca, err = os.ReadFile(certificate)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(c.ca))
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "kubernetes"}}, Timeout: harness.MaxWait}
	require.NoError(t, c.server.Await(func() bool { return c.try(http.MethodGet, "/readyz", nil, nil) == nil }))
	c.kubeconfig = harness.File(t, "kubeconfig", fmt.Sprintf(`
clusters: [{name: c, cluster: {server: "https://%s", certificate-authority: %q, tls-server-name: kubernetes}}]
users: [{name: u, user: {token: %q}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
current-context: x`, apiAddress, certificate, c.token))
	return c
}

func (c *cluster) try(method, path string, in, out any) error {
	var body []byte
	if in != nil {
		body = []byte(asJSON(c.t, in))
	}
	request, err := http.NewRequest(method, "https://"+apiAddress+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= 300 {
		return fmt.Errorf("%s %s: %s %s (%w)", method, path, response.Status, body, err)
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(body, out)
}

func (c *cluster) call(method, path string, in, out any) {
	c.t.Helper()
	require.NoError(c.t, c.try(method, path, in, out))
}

// namespace makes a namespace, with the service account that a controller would give it.
func (c *cluster) namespace(name string) {
	c.call(http.MethodPost, "/api/v1/namespaces", object{"metadata": object{"name": name}}, nil)
	c.call(http.MethodPost, "/api/v1/namespaces/"+name+"/serviceaccounts", object{"metadata": object{"name": "default"}}, nil)
}

func asJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// openRelay lets the pods reach the API server until the function that it returns is called.
func (c *cluster) openRelay() (cut func()) {
	listener, err := net.Listen("tcp", net.JoinHostPort(nodeAddress, relayPort))
	require.NoError(c.t, err)
	var accepting sync.WaitGroup
	var open []net.Conn
	accepting.Go(func() {
		for pod, err := listener.Accept(); err == nil; pod, err = listener.Accept() {
			server, err := net.Dial("tcp", apiAddress)
			if err != nil {
				_ = pod.Close()
				continue
			}
			open = append(open, pod, server)
			for _, way := range [][2]net.Conn{{pod, server}, {server, pod}} {
				go func() {
					_, _ = io.Copy(way[0], way[1])
					_ = way[0].Close()
				}()
			}
		}
	})
	cut = func() {
		_ = listener.Close()
		accepting.Wait()
		for _, conn := range open {
			_ = conn.Close()
		}
	}
	c.t.Cleanup(cut)
	return cut
}
