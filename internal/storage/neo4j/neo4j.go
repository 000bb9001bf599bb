// Package neo4j keeps rows in Neo4j, as docs/neo4j.md describes.
//
// Every transaction that changes the graph first locks the node that holds the schema's version.
// Writers would contend anyway, on the few processes and resources that most rows point to. Because
// they take turns, they cannot deadlock, link a row twice, exceed a cap or race with retention, and
// each learns at once of a newer schema.
package neo4j

import (
	"context"
	"crypto/tls"
	"embed"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/neo4j/neo4j-go-driver/v6/neo4j"
	"github.com/neo4j/neo4j-go-driver/v6/neo4j/config"
	"github.com/neo4j/neo4j-go-driver/v6/neo4j/notifications"

	"github.com/underspan/underspan/internal/storage/store"
)

// Options say where a graph is, and how large it may grow.
type Options struct {
	// URI has one of the driver's schemes, which decides whether TLS is used.
	URI string
	// With no Username there is no authentication, and with no Database the user's home is used.
	Username, Password, Database string
	TLS                          *tls.Config
	// MaxProcesses and MaxResources cap the nodes of each label. Those past the cap share one node,
	// named "(other)".
	MaxProcesses, MaxResources int
}

// Graph is safe for concurrent use. A call that fails may be made again.
type Graph struct {
	options Options
	driver  neo4j.Driver
	gate    *store.Gate
	answers atomic.Int64
	// rejected holds the rows that the server would not take, and why, until their
	// batch is done. A batch with many of them then gets further at each attempt.
	rejected *lru.Cache[identity, error]
}

// Open does not connect, so it fails only for a wrong URI.
func Open(options Options) (*Graph, error) {
	auth := neo4j.NoAuth()
	if options.Username != "" {
		auth = neo4j.BasicAuth(options.Username, options.Password, "")
	}
	driver, err := neo4j.NewDriver(options.URI, auth, func(c *config.Config) {
		c.TlsConfig, c.UserAgent, c.TelemetryDisabled = options.TLS, "underspan", true
		c.NotificationsMinSeverity, c.FetchSize = notifications.DisabledLevel, neo4j.FetchAll
	})
	if err != nil {
		return nil, err
	}
	rejected, err := lru.New[identity, error](1 << 16)
	g := &Graph{options: options, driver: driver, rejected: rejected}
	g.gate = store.NewGate(g.createSchema)
	return g, err
}

// Close ends the connections.
func (g *Graph) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return g.driver.Close(ctx)
}

// Answers counts the statements that the server has run, which tells a slow server from one that
// hangs.
func (g *Graph) Answers() int64 { return g.answers.Load() }

// maxTransactionTime bounds how long a writer that hangs can hold the lock. Also, the driver
// notices a cancelled context only if the context has a deadline.
const maxTransactionTime = time.Minute

// runFunc runs a statement in a transaction.
type runFunc func(cypher string, parameters map[string]any) ([]*neo4j.Record, error)

// transact makes one attempt at a transaction: retries are the caller's.
func (g *Graph) transact(ctx context.Context, work func(runFunc) error) error {
	ctx, cancel := context.WithTimeout(ctx, maxTransactionTime)
	defer cancel()
	session := g.driver.NewSession(ctx, neo4j.SessionConfig{DatabaseName: g.options.Database, AccessMode: neo4j.AccessModeWrite})
	defer session.Close(ctx) // rolls back what was not committed
	deadline, _ := ctx.Deadline()
	tx, err := session.BeginTransaction(ctx, neo4j.WithTxTimeout(max(time.Second, time.Until(deadline).Round(time.Second))))
	if err != nil {
		return err
	}
	err = work(func(cypher string, parameters map[string]any) ([]*neo4j.Record, error) {
		result, err := tx.Run(ctx, cypher, parameters)
		if err != nil {
			return nil, err
		}
		g.answers.Add(1)
		return result.Collect(ctx)
	})
	if err != nil {
		return err
	}
	return tx.Commit(ctx)
}

//go:embed statements
var files embed.FS

// statement returns a Cypher statement with words replaced, for what Cypher cannot take as a
// parameter, such as a label. The pairs of word and replacement must be this package's constants,
// never a row's text.
func statement(name string, pairs ...string) string {
	text, err := files.ReadFile("statements/" + name + ".cypher")
	if err != nil {
		panic(err)
	}
	return strings.NewReplacer(pairs...).Replace(string(text))
}
