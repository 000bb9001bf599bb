// Package clickhouse is the store for a fleet.
//
// Every table is a ReplacingMergeTree whose key is a row's identity, so a batch that
// is sent again leaves no row twice, however it is cut. Until the parts merge, readers
// must drop the repeats: ours do, and users' queries go through views that do.
package clickhouse

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	ch "github.com/ClickHouse/clickhouse-go/v2"

	"github.com/underspan/underspan/internal/storage/store"
)

// Options describe a store.
type Options struct {
	// Endpoint is a clickhouse-go DSN. The other options, where set, override it.
	Endpoint                     string
	Username, Password, Database string
	TLS                          *tls.Config
	// Cluster, if set, makes each table a Distributed table over a local table on each server of
	// that cluster.
	Cluster    string
	Replicated bool
	MaxAge     time.Duration
	// Migrate allows creating and changing tables.
	Migrate bool
}

var (
	databaseName = regexp.MustCompile(`^[\w-]{1,128}$`)
	clusterName  = regexp.MustCompile(`^[\w{}.-]{0,128}$`)
	schemes      = []string{"tcp", "clickhouse", "http", "https"}
)

// Check reports an option that is wrong, by its key in a configuration.
func (o Options) Check() error {
	_, _, err := o.resolve()
	return err
}

func (o Options) resolve() (*ch.Options, layout, error) {
	scheme, _, _ := strings.Cut(o.Endpoint, "://")
	driver, err := ch.ParseDSN(withTLS(o.Endpoint))
	// Never pass on a url.Error, which would quote the password. A password that contains a / is
	// misparsed, and leaves an @ in the database's name.
	if !slices.Contains(schemes, scheme) || errors.As(err, new(*url.Error)) || err == nil && strings.Contains(driver.Auth.Database, "@") {
		return nil, layout{}, errors.New("'endpoint' must be a URL such as tcp://clickhouse:9000 or https://clickhouse:8443, with any password escaped")
	} else if err != nil {
		return nil, layout{}, fmt.Errorf("'endpoint': %w", err)
	} else if scheme == "http" && o.TLS != nil {
		return nil, layout{}, errors.New("'tls' does nothing for an 'endpoint' with http://, which would send the password in the clear: use https://")
	}
	l := layout{database: cmp.Or(o.Database, driver.Auth.Database, "default"), cluster: o.Cluster, replicated: o.Replicated, maxAge: o.MaxAge}
	if !databaseName.MatchString(l.database) {
		return nil, l, fmt.Errorf("'database' must be up to 128 letters, digits, _ and -, not %.140q", l.database)
	} else if !clusterName.MatchString(l.cluster) {
		return nil, l, fmt.Errorf("'cluster' must be a name or a {macro}, not %.140q", l.cluster)
	}
	// Tables are named in full, since the database may not be there yet.
	driver.Auth = ch.Auth{Username: cmp.Or(o.Username, driver.Auth.Username), Password: cmp.Or(o.Password, driver.Auth.Password)}
	driver.TLS, driver.DialTimeout = cmp.Or(o.TLS, driver.TLS), cmp.Or(driver.DialTimeout, 5*time.Second)
	if driver.Compression == nil && driver.Protocol == ch.Native {
		driver.Compression = &ch.Compression{Method: ch.CompressionLZ4}
	}
	if o.Cluster != "" {
		driver.Settings["insert_distributed_sync"] = 1 // otherwise acknowledged rows could still be queued on one server's disk
	}
	return driver, l, nil
}

// withTLS adds secure=true to an https endpoint, which the driver rejects without it.
func withTLS(endpoint string) string {
	address, parameters, _ := strings.Cut(endpoint, "?")
	if query, err := url.ParseQuery(parameters); err == nil && strings.HasPrefix(address, "https:") && !query.Has("secure") {
		query.Set("secure", "true")
		return address + "?" + query.Encode()
	}
	return endpoint
}

// Store implements store.Store.
type Store struct {
	conn    ch.Conn
	layout  layout
	gate    *store.Gate
	address string
	migrate bool
}

// New returns a store, and dials nothing.
func New(options Options) (*Store, error) {
	driver, l, err := options.resolve()
	if err != nil {
		return nil, err
	}
	s := &Store{layout: l, address: strings.Join(driver.Addr, ","), migrate: options.Migrate}
	s.gate = store.NewGate(s.setUp)
	if s.conn, err = ch.Open(driver); err != nil {
		return nil, s.wrapError(err)
	}
	return s, nil
}

// Ready implements store.Store.
func (s *Store) Ready(ctx context.Context) error { return s.wrapError(s.gate.Ready(ctx)) }

// do readies the store and runs work. If a table turns out to be missing, the next call sets the
// store up again.
func (s *Store) do(ctx context.Context, work func() error) error {
	if err := s.Ready(ctx); err != nil {
		return err
	}
	err := work()
	if isMissing(err) {
		s.gate.Reset()
	}
	return s.wrapError(err)
}

func (s *Store) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ClickHouse at %s: %w", s.address, withoutURL(err))
}

// withoutURL drops the URL from an HTTP error, because it contains the user and the query.
func withoutURL(err error) error {
	if failed := new(url.Error); errors.As(err, &failed) {
		return failed.Err
	}
	return err
}

// Close implements store.Store.
func (s *Store) Close() error { return s.wrapError(s.conn.Close()) }
