package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/underspan/underspan/internal/api"
	"github.com/underspan/underspan/internal/control"
	"github.com/underspan/underspan/internal/dashboard"
)

func dashboardCommand() *cobra.Command {
	var location, address string
	var links []string
	cmd := &cobra.Command{
		Use:     "dashboard --store DIR|URL",
		Short:   "Look at a store in the dashboard",
		Long:    "Serves the dashboard and the API on loopback, until it is interrupted. It only reads the store, which a collector may be writing.",
		Example: "  underspan dashboard --store /var/lib/underspan --link 'Jaeger=http://localhost:16686/trace/{trace_id}'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sources := api.Sources{Boards: control.Listed, TraceLinks: map[string]string{}}
			for _, link := range links {
				name, pattern, _ := strings.Cut(link, "=")
				if err := dashboard.CheckLink(name, pattern); err != nil {
					return fmt.Errorf("--link: %w", err)
				}
				sources.TraceLinks[name] = pattern
			}
			if location == "" {
				return errors.New("no store to show: give --store the directory of `run --store` or of the store extension, or a ClickHouse URL")
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			listener, err := listenOnLoopback(address)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			defer listener.Close()
			if sources.Store, err = openStore(location, false); err != nil {
				return err
			}
			defer sources.Store.Close()
			if err := sources.Store.Ready(ctx); err != nil {
				return err
			}
			server := &http.Server{Handler: api.OnlyByLoopbackNames(dashboard.Pages(api.Handler(sources))), ReadHeaderTimeout: time.Minute}
			context.AfterFunc(ctx, func() { _ = server.Close() })
			fmt.Fprintf(cmd.OutOrStdout(), "The dashboard is at http://%s/ until you press Ctrl-C.\n", listener.Addr())
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&location, "store", "", "the store's directory, or a ClickHouse `URL`")
	flags.StringVar(&address, "listen", "localhost:4320", "the loopback `ADDRESS` to serve on; port 0 takes a free one")
	flags.StringArrayVar(&links, "link", nil, "link each trace to another tool, as `NAME=URL` with {trace_id} in the URL; may be repeated")
	return cmd
}

func listenOnLoopback(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	} else if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is not on loopback: forward the port with ssh -L, or run the api extension with 'auth'", address)
	}
	return net.Listen("tcp", resolved.String())
}
