package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
)

var (
	riskService = flag.String("risk", "", "ask the service at this URL for risk scores, and settle nothing")
	riskTimeout = flag.Duration("risk-timeout", 250*time.Millisecond, "how long to wait for a score")
	riskClient  = &http.Client{Transport: otelhttp.NewTransport(http.DefaultTransport)}
)

func (s *service) score(ctx context.Context) error {
	if *riskService == "" {
		hash(s.rounds)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, *riskTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, *riskService+"/score", nil)
	if err != nil {
		return err
	}
	response, err := riskClient.Do(request)
	if err != nil {
		return fmt.Errorf("no risk score: %w", err)
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
