package apiextension

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/app/api"
	"github.com/underspan/underspan/internal/app/dashboard"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/storage/storehost"
)

type apiExtension struct {
	config   *Config
	settings component.TelemetrySettings
	owner    *hub.Owner
	hub      hub.Membership
	server   *http.Server
	serving  sync.WaitGroup
}

func (e *apiExtension) Start(ctx context.Context, host component.Host) error {
	e.hub = e.owner.Join(host)
	sources := api.Sources{Hub: e.hub.Hub, MaySwitch: e.config.AllowControl || e.config.authenticates(), TraceLinks: e.config.Dashboard.TraceLinks}
	holder, err := storehost.Find(host, e.config.Store)
	if err == nil {
		sources.Store, sources.Feed = holder.Store(), holder.Feed()
	} else if !errors.Is(err, storehost.ErrNone) {
		return err
	}
	for id, extension := range host.GetExtensions() {
		if replayer, ok := extension.(api.Replayer); ok && (sources.Replays != nil || !e.config.authenticates()) {
			return fmt.Errorf("the extension %s runs programs, so there may be only one, and the API needs 'auth' or 'tls::client_ca_file'", id)
		} else if ok {
			sources.Replays = replayer.Replays()
		}
	}
	handler := api.Handler(sources)
	if !e.config.authenticates() {
		handler = api.NewAdmission(sources.Store).Guard(handler)
	}
	server, err := e.config.Server.ToServer(ctx, host.GetExtensions(), e.settings, handler)
	if err != nil {
		return err
	}
	server.ConnContext = api.WithConnection
	if e.config.Dashboard.Enabled {
		server.Handler = dashboard.Pages(server.Handler)
	}
	open := !e.config.authenticates() && !e.config.onUnixSocket()
	if open {
		server.Handler = api.OnlyByLoopbackNames(server.Handler)
	}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true) // which is gRPC without TLS
	if e.config.onUnixSocket() {
		removeIfDead(e.config.Server.NetAddr.Endpoint)
	}
	listener, err := e.config.Server.ToListener(ctx)
	if err != nil {
		return err
	}
	if address, ok := listener.Addr().(*net.TCPAddr); open && ok && !address.IP.IsLoopback() {
		return errors.Join(fmt.Errorf("'endpoint' resolves to %s, which is not on loopback, so it needs 'auth'", address), listener.Close())
	}
	e.settings.Logger.Info("Serving the API", zap.Stringer("endpoint", listener.Addr()), zap.Bool("dashboard", e.config.Dashboard.Enabled))
	e.server = server
	e.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewRecoverableErrorEvent(err)) // spans still flow
		}
	})
	return nil
}

// removeIfDead clears away the socket of a collector that was killed.
func removeIfDead(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // if this fails, listening fails too and says why
	}
}

// Shutdown does not wait for calls, since a watch never ends.
func (e *apiExtension) Shutdown(context.Context) error {
	defer e.hub.Leave()
	if e.server == nil {
		return nil
	}
	err := e.server.Close()
	e.serving.Wait()
	return err
}
