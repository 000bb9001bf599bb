package stacks

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/stacks/internal/pgwire"
)

// sessionDatabase is the name under which PgBouncer offers the database in session mode.
const user, database, sessionDatabase = "shop", "postgres", "by_session"

const nobody, setpriv = 65534, "setpriv"

// fixtures are the servers that the services depend on.
type fixtures struct {
	dir string
	// These are addresses on loopback.
	postgres, pgbouncer, upstream, nginx, nginxKeepAlive, haproxy string

	processes []*harness.Process
}

// Party returns the path of a program in parties/, which `make stacks-services` builds.
func Party(name string) string { return harness.Path("bin", "parties", name) }

func startFixtures() (*fixtures, error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return nil, err
	}
	f := &fixtures{dir: dir}
	for _, address := range []*string{&f.postgres, &f.pgbouncer, &f.upstream, &f.nginx, &f.nginxKeepAlive, &f.haproxy} {
		*address = harness.FreeAddress()
	}
	for _, start := range []func() error{f.startPostgres, f.startPgBouncer, f.startParties, f.startNginx, f.startHAProxy} {
		if err := start(); err != nil {
			return nil, errors.Join(err, f.close())
		}
	}
	return f, nil
}

func (f *fixtures) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixtures) start(command ...string) (*harness.Process, error) {
	p, err := harness.Start(nil, command...)
	if err == nil {
		f.processes = append(f.processes, p)
	}
	return p, err
}

// serve starts a server, and returns when it listens.
func (f *fixtures) serve(address string, command ...string) error {
	p, err := f.start(command...)
	if err != nil {
		return err
	}
	return p.AwaitPort(address)
}

// serveConfigured is serve for a command whose last argument is a file of configuration.
func (f *fixtures) serveConfigured(address, file, config string, command ...string) error {
	if err := os.WriteFile(f.path(file), []byte(config), 0o644); err != nil {
		return err
	}
	return f.serve(address, append(command, f.path(file))...)
}

// unprivileged wraps a command that refuses to run as root. A change of user would clear its parent-death signal.
func unprivileged(command ...string) []string {
	id := fmt.Sprint(nobody)
	return append([]string{setpriv, "--reuid", id, "--regid", id, "--clear-groups", "--pdeathsig", "keep", "env", "--chdir", "/"}, command...)
}

// daemon returns the path of a program that Debian keeps out of a user's PATH.
func daemon(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return filepath.Join("/usr/sbin", name)
}

func (f *fixtures) startPostgres() error {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if len(found) == 0 {
		return errors.New("PostgreSQL is not installed: run `make stacks-services`")
	}
	initdb, data := found[len(found)-1], f.path("data")
	if err := errors.Join(os.Chmod(f.dir, 0o711), os.Mkdir(data, 0o700), os.Chown(data, nobody, nobody)); err != nil {
		return err
	}
	setup, err := harness.Start(nil, unprivileged(initdb, "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username", user, data)...)
	if err == nil {
		err = setup.Wait()
	}
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(f.postgres)
	server, err := f.start(unprivileged(filepath.Join(filepath.Dir(initdb), "postgres"), "-D", data, "-h", host, "-p", port,
		"--unix_socket_directories=", "--max_connections=200", "--fsync=off")...)
	if err == nil {
		err = server.AwaitOutput("ready to accept connections")
	}
	if err != nil {
		return err
	}
	conn, err := pgwire.Connect(f.postgres, user, database)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(`CREATE TABLE accounts (id int PRIMARY KEY, balance int);
		INSERT INTO accounts SELECT id, 1000 FROM generate_series(1, 100) AS id`)
}

func (f *fixtures) startPgBouncer() error {
	_, serverPort, _ := net.SplitHostPort(f.postgres)
	_, port, _ := net.SplitHostPort(f.pgbouncer)
	server := fmt.Sprintf("host=127.0.0.1 port=%s dbname=%s user=%s", serverPort, database, user)
	return f.serveConfigured(f.pgbouncer, "pgbouncer.ini", `[databases]
`+database+` = `+server+`
`+sessionDatabase+` = `+server+` pool_mode=session
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = `+port+`
unix_socket_dir =
auth_type = any
pool_mode = transaction
ignore_startup_parameters = extra_float_digits
`, unprivileged(daemon("pgbouncer"))...)
}

func (f *fixtures) startParties() error {
	if _, err := f.start(Party("batchjob"), f.postgres, user, database); err != nil {
		return err
	}
	// A resolv.conf cannot name a port, so runs keep apart by their addresses.
	host := fmt.Sprintf("127.53.%d.%d", rand.IntN(256), 1+rand.IntN(254))
	nameserver, err := f.start(Party("nameserver"), host+":53")
	if err != nil {
		return err
	}
	return errors.Join(nameserver.AwaitOutput("ready"), os.WriteFile(f.path("resolv.conf"), []byte("nameserver "+host+"\n"), 0o644),
		f.serve(f.upstream, Party("upstream"), f.upstream))
}

func (f *fixtures) startNginx() error {
	return f.serveConfigured(f.nginxKeepAlive, "nginx.conf", `
daemon off;
worker_processes 1;
pid nginx.pid;
events {}
http {
	access_log access.log;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	upstream kept { server `+f.upstream+`; keepalive 32; }
	server {
		listen `+f.nginx+`;
		location / { proxy_pass http://`+f.upstream+`; }
	}
	server {
		listen `+f.nginxKeepAlive+`;
		location / { proxy_pass http://kept; proxy_http_version 1.1; proxy_set_header Connection ""; }
	}
}
`, daemon("nginx"), "-e", "stderr", "-p", f.dir, "-c")
}

func (f *fixtures) startHAProxy() error {
	return f.serveConfigured(f.haproxy, "haproxy.cfg", `
global
	nbthread 1
	maxconn 400
listen front
	mode http
	timeout connect 5s
	timeout client 5m
	timeout server 5m
	bind `+f.haproxy+`
	server upstream `+f.upstream+`
`, daemon("haproxy"), "-db", "-f")
}

// close stops the servers, clients first. It fails if any of them had failed.
func (f *fixtures) close() (err error) {
	for _, p := range slices.Backward(f.processes) {
		if p.Args[0] != setpriv {
			err = errors.Join(err, p.Stop())
			continue
		}
		// On SIGTERM, PostgreSQL would wait for the queries of a service that has gone, and PgBouncer would exit with status 1.
		_ = p.Process.Signal(syscall.SIGINT) // fails if it has ended
		err = errors.Join(err, p.Wait())
	}
	return errors.Join(err, os.RemoveAll(f.dir))
}
