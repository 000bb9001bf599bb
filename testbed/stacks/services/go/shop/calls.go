package shop

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"golang.org/x/sync/errgroup"
)

var (
	keepAlive = newClient(func(t *http.Transport) { t.MaxIdleConnsPerHost = 64 })
	oneShot   = newClient(func(t *http.Transport) { t.DisableKeepAlives = true })
)

func newClient(adjust func(*http.Transport)) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = nil
	adjust(transport)
	return &http.Client{Transport: otelhttp.NewTransport(transport)}
}

func get(ctx context.Context, client *http.Client, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	return nil
}

func call(ctx context.Context, query url.Values, timing Timing) error {
	timeout, err := milliseconds(query, "timeout")
	if err != nil {
		return err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return timing.Measure("call", func() error { return get(ctx, keepAlive, query.Get("url")) })
}

func resolve(ctx context.Context, query url.Values, timing Timing) error {
	return timing.Measure("call", func() error { return get(ctx, oneShot, query.Get("url")) })
}

func fanout(ctx context.Context, query url.Values, timing Timing) error {
	return timing.Measure("call", func() error {
		group, ctx := errgroup.WithContext(ctx)
		for _, address := range query["url"] {
			group.Go(func() error { return get(ctx, keepAlive, address) })
		}
		return group.Wait()
	})
}
