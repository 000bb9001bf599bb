package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/underspan/underspan/internal/app/api"
	"github.com/underspan/underspan/internal/app/dashboard"
	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/hub"
)

func dashboardCommand() *cobra.Command {
	var location, address string
	var links []string
	cmd := &cobra.Command{
		Use:   "dashboard [--store DIR|URL]",
		Short: "Look at a store in the dashboard",
		Long: "Serves the dashboard and the API on loopback, until it is interrupted. It only reads the store, which a collector may be writing.\n" +
			"It admits the users who could read the store, and whoever has the link that it prints.\n" +
			"Without --store, it prints such a link to the dashboard of the collector that serves on --listen.",
		Example: "  underspan dashboard --store /var/lib/underspan --link 'Jaeger=http://localhost:16686/trace/{trace_id}'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sources := api.Sources{Hub: hub.New(), TraceLinks: map[string]string{}}
			for _, link := range links {
				name, pattern, _ := strings.Cut(link, "=")
				if err := dashboard.CheckLink(name, pattern); err != nil {
					return fmt.Errorf("--link: %w", err)
				}
				sources.TraceLinks[name] = pattern
			}
			resolved, err := loopbackAddress(address)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			if location == "" {
				return printCollectorsLink(cmd, resolved)
			}
			listener, err := net.ListenTCP("tcp", resolved)
			if errors.Is(err, syscall.EADDRINUSE) && !cmd.Flags().Changed("listen") { // the packaged service may hold the default port
				listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: resolved.IP})
			}
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			defer listener.Close()
			if sources.Store, err = openStore(location, false); err != nil {
				return err
			}
			defer sources.Store.Close()
			return serveDashboard(cmd, listener, sources)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&location, "store", "", "the store's directory, or a ClickHouse `URL`")
	flags.StringVar(&address, "listen", "localhost:4320", "the loopback `ADDRESS` to serve on; port 0 takes a free one, and so does the default if it is in use")
	flags.StringArrayVar(&links, "link", nil, "link each trace to another tool, as `NAME=URL` with {trace_id} in the URL; may be repeated")
	return cmd
}

func serveDashboard(cmd *cobra.Command, listener net.Listener, sources api.Sources) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := sources.Store.Ready(ctx); err != nil {
		return err
	}
	var users []uint32
	if invoker, ok := access.SudoUser(); ok {
		users = append(users, invoker)
	}
	admission := api.NewAdmission(sources.Store, users...)
	server := &http.Server{
		Handler:     api.OnlyByLoopbackNames(dashboard.Pages(admission.Guard(api.Handler(sources)))),
		ConnContext: api.WithConnection, ReadHeaderTimeout: time.Minute,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Fprintf(cmd.OutOrStdout(), "The dashboard is at http://%s/ until you press Ctrl-C.\nAs another user, or through ssh -L, open %s\n",
		listener.Addr(), signInLink(listener.Addr(), admission.Token()))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func signInLink(address net.Addr, token string) string {
	return fmt.Sprintf("http://%s/#/?token=%s", address, url.QueryEscape(token))
}

func printCollectorsLink(cmd *cobra.Command, address *net.TCPAddr) error {
	const noStore = "no store to show: give --store the directory of `run --store` or of the store extension, or a ClickHouse URL"
	if address.Port == 0 {
		return errors.New(noStore)
	}
	token, err := api.FetchToken(cmd.Context(), address.String())
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errors.New(noStore)
	} else if err != nil {
		return fmt.Errorf("%s. The server at %s gave no link to its own: %w", noStore, address, err)
	}
	fmt.Fprintln(cmd.OutOrStdout(), "The collector's dashboard is at", signInLink(address, token))
	return nil
}

func loopbackAddress(address string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err == nil && !resolved.IP.IsLoopback() {
		err = fmt.Errorf("%s is not on loopback: forward the port with ssh -L, or run the api extension with 'auth'", address)
	}
	return resolved, err
}
