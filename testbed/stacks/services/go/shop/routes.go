// Package shop is what the Go stacks share: the routes, apart from any router or database driver.
package shop

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// lockNotAvailable is PostgreSQL's code for an expired lock_timeout.
const lockNotAvailable = "55P03"

var errBadQuery = errors.New("bad query")

// A Route does the work of one request.
type Route func(ctx context.Context, query url.Values, timing Timing) error

// Routes gives each path's route.
func Routes(main, hasty Pool) map[string]Route {
	return map[string]Route{
		"/ready":   func(context.Context, url.Values, Timing) error { return nil },
		"/healthy": healthy(main),
		"/sql":     sleepInDatabase(main),
		"/hasty":   sleepInDatabase(hasty),
		"/update":  update(main),
		"/many":    many(main),
		"/call":    call,
		"/resolve": resolve,
		"/fanout":  fanout,
		"/compute": compute,
		"/pause":   pause,
		"/collect": collect,
		"/ballast": setBallast,
	}
}

// Answer runs the route, and gives the status, the Server-Timing header and the body.
func (route Route) Answer(r *http.Request) (status int, serverTiming, body string) {
	timing := Timing{}
	if err := route(r.Context(), r.URL.Query(), timing); err != nil {
		return statusOf(err), timing.String(), err.Error()
	}
	return http.StatusOK, timing.String(), "ok"
}

func statusOf(err error) int {
	var database *pgconn.PgError
	var network net.Error
	switch {
	case errors.Is(err, errBadQuery):
		return http.StatusBadRequest
	case errors.Is(err, errPoolTimeout):
		return http.StatusServiceUnavailable
	case errors.As(err, &database) && database.Code == lockNotAvailable, errors.As(err, &network) && network.Timeout():
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

// number reads a whole number from the query. One that is absent is 0.
func number(query url.Values, name string) (int, error) {
	if !query.Has(name) {
		return 0, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil {
		return 0, fmt.Errorf("%w: %s: %w", errBadQuery, name, err)
	}
	return n, nil
}

func milliseconds(query url.Values, name string) (time.Duration, error) {
	n, err := number(query, name)
	return time.Duration(n) * time.Millisecond, err
}
