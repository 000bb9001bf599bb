package api

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"connectrpc.com/connect"

	"github.com/underspan/underspan/internal/host/access"
	"github.com/underspan/underspan/internal/storage/store"
	"github.com/underspan/underspan/internal/storage/store/embedded"
)

// Admission guards an API that has no authenticator. It admits the local users who could read the
// store themselves, and any client that has its token. The server's ConnContext must be
// [WithConnection].
type Admission struct {
	token string
	users []uint32
	// file is the path of the embedded store's database, or "" for any other store.
	file string
}

// NewAdmission admits root, this process's user, the given users, and any user who can read the
// file of s. The store may be nil.
func NewAdmission(s store.Store, users ...uint32) *Admission {
	a := &Admission{token: rand.Text(), users: append([]uint32{0, uint32(os.Geteuid())}, users...)}
	if local, ok := s.(*embedded.Store); ok {
		a.file = filepath.Join(local.Directory(), embedded.File)
	}
	return a
}

// Token returns a bearer token that is valid for the life of the Admission.
func (a *Admission) Token() string { return a.token }

// Guard passes admitted clients on to next, and refuses the others with an error in their own
// protocol. It also serves the token to admitted clients.
func (a *Admission) Guard(next http.Handler) http.Handler {
	refusals := connect.NewErrorWriter()
	token := serveToken(a.token)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := a.check(r); err != nil {
			err = fmt.Errorf("%w: call as root, or send the bearer token in the link that `sudo underspan dashboard` prints", err)
			_ = refusals.Write(w, r, connect.NewError(connect.CodeUnauthenticated, err)) // the client may have gone
		} else if r.Method == http.MethodPost && r.URL.Path == tokenPath {
			token.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (a *Admission) check(r *http.Request) error {
	credential := r.Header.Get("Authorization")
	if subtle.ConstantTimeCompare([]byte(credential), []byte("Bearer "+a.token)) == 1 {
		return nil
	}
	conn, _ := r.Context().Value(connectionKey{}).(net.Conn)
	err := a.checkClient(conn)
	if err != nil && credential != "" {
		return fmt.Errorf("the token is wrong or from before a restart, and %w", err)
	}
	return err
}

func (a *Admission) checkClient(conn net.Conn) error {
	c, err := clientOf(conn)
	if err != nil {
		return fmt.Errorf("the client's user is not known (%w)", err)
	}
	if !slices.Contains(a.users, c.user) && (a.file == "" || !access.MayRead(c.user, a.file)) {
		return fmt.Errorf("user %d may not read the store", c.user)
	}
	if c.isForeign() {
		return errors.New("the client and the server are not in the same container, and users' numbers repeat across containers")
	}
	return nil
}

type connectionKey struct{}

// WithConnection is an http.Server's ConnContext. It lets an [Admission] find the user who opened a
// connection.
func WithConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}
