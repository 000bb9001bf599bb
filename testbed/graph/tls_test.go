package graph

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// certificate makes a certificate for loopback. It returns the file, and the settings with which the server takes
// TLS beside plain connections.
func certificate(t *testing.T) (file string, settings []string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: recently, NotAfter: time.Now().AddDate(0, 0, 1)}
	template.Subject.CommonName = "loopback"
	public, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	dir := t.TempDir()
	for name, block := range map[string]*pem.Block{"public.crt": {Type: "CERTIFICATE", Bytes: public}, "private.key": {Type: "PRIVATE KEY", Bytes: private}} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	return filepath.Join(dir, "public.crt"), []string{
		"server.bolt.tls_level=OPTIONAL", "dbms.ssl.policy.bolt.enabled=true", "dbms.ssl.policy.bolt.base_directory=" + dir,
	}
}

func encryption(t *testing.T, db database, ca string) {
	untrusting := export(t, "bolt+s://"+db.server.Address, brisk)
	untrusting.send(payments(recently, 0, 1))
	assert.Contains(t, untrusting.awaitLog("Neo4j is not available"), "unknown authority")
	untrusting.stop()

	export(t, "neo4j+s://"+db.server.Address, brisk, keys{"tls::ca_file": ca, "database": "neo4j"}).send(payments(recently, 1, 1))
	db.awaitPayments(1)
	export(t, "bolt+s://"+db.server.Address, brisk, keys{"tls::insecure_skip_verify": true}).send(payments(recently, 2, 1))
	db.awaitPayments(2)
}
