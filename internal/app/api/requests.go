package api

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

const (
	defaultPage, maxPage = 100, 1000
	// maxTies bounds how many rows with the same start time can be paged through.
	maxTies = 100_000
	// callTimeout bounds the store's work on one call.
	callTimeout = 30 * time.Second
)

func invalidArgument(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

// storeError maps an error from the store to a Connect code.
func storeError(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, store.ErrFormat):
		return connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return connect.NewError(connect.CodeUnavailable, err)
}

func withTimeout(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, r connect.AnyRequest) (connect.AnyResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return next(ctx, r)
	}
}

func noStore(ctx context.Context, _ connect.Spec, _ connect.Peer, _ http.Header) (context.Context, error) {
	return ctx, errNoStore()
}

func errNoStore() error {
	return connect.NewError(connect.CodeFailedPrecondition, errors.New("this collector has no store extension"))
}

func errNoControl() error {
	return connect.NewError(connect.CodePermissionDenied, errors.New("any local user could do this: give the api extension 'auth', or set 'allow_control'"))
}

func windowOf(from, to *timestamppb.Timestamp) (store.Window, error) {
	w := store.Always
	for _, edge := range []struct {
		given *timestamppb.Timestamp
		at    *int64
	}{{from, &w.From}, {to, &w.To}} {
		if edge.given == nil {
			continue
		} else if err := edge.given.CheckValid(); err != nil {
			return w, invalidArgument("filter: %w", err)
		}
		*edge.at = max(0, int64(edge.given.AsTime().Sub(time.Unix(0, 0)))) // Sub saturates, where UnixNano would overflow
	}
	if w.From > w.To {
		return w, invalidArgument("filter.from is after filter.to")
	}
	return w, nil
}

func checkCause(field, name string) error {
	if err := cause.Check(name); name != "" && err != nil {
		return invalidArgument("%s: %w", field, err)
	}
	return nil
}

func spanFilter(f *pb.SpanFilter) (store.SpanFilter, error) {
	w, err := windowOf(f.GetFrom(), f.GetTo())
	if err == nil {
		err = checkCause("filter.root_cause", f.GetRootCause())
	}
	return store.SpanFilter{Window: w, Fields: f}, err
}

// cursor is where a page begins: after the first skip rows that start at the time at. Rows that are
// written meanwhile with a later start do not shift it.
type cursor struct {
	at   int64
	skip uint32
}

func (c cursor) token() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(c.at)), c.skip))
}

func parseToken(token string) (cursor, error) {
	if token == "" {
		return cursor{at: math.MaxInt64 - 1}, nil
	}
	if raw, err := base64.RawURLEncoding.DecodeString(token); err == nil && len(raw) == 12 {
		c := cursor{int64(binary.BigEndian.Uint64(raw)), binary.BigEndian.Uint32(raw[8:])}
		if c.at >= 0 && c.at < math.MaxInt64 && c.skip <= maxTies {
			return c, nil
		}
	}
	return cursor{}, invalidArgument("page_token is not from an earlier answer, or over %d rows start at one moment", maxTies)
}

// paged reads one page of a list that has the latest start first.
func paged[R rows.Row](w store.Window, size uint32, token string, read func(store.Window, store.Page) ([]R, error)) (list []R, next string, err error) {
	if size > maxPage {
		return nil, "", invalidArgument("page_size must be at most %d, not %d", maxPage, size)
	} else if size == 0 {
		size = defaultPage
	}
	c, err := parseToken(token)
	if err != nil {
		return nil, "", err
	}
	w.To = min(w.To, c.at+1)
	if list, err = read(w, store.Page{Offset: int(c.skip), Limit: int(size) + 1}); err != nil || len(list) <= int(size) {
		return list, "", storeError(err)
	}
	for _, r := range list[:size] {
		if r.GetStartTimeUnixNano() != c.at {
			c = cursor{at: r.GetStartTimeUnixNano()}
		}
		c.skip++
	}
	return list[:size], c.token(), nil
}
