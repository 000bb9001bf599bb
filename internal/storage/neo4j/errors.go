package neo4j

import (
	"errors"
	"fmt"
	"strings"

	"github.com/neo4j/neo4j-go-driver/v6/neo4j"
)

// ErrCredentials says that the server does not know the user, or forbids the work.
var ErrCredentials = errors.New("the server refused the credentials: check 'username' and 'password', and that user's rights")

// rowError marks an error that the same rows would get again.
type rowError struct{ error }

// isRowError reports whether a row's value can cause the error. Any other error, such as a full
// disk, is the server's, and no reason to drop a row.
func isRowError(err error) bool {
	failure, ok := errors.AsType[*neo4j.Neo4jError](err)
	if !ok {
		return false
	}
	switch failure.Code {
	case "Neo.ClientError.Schema.ConstraintValidationFailed", "Neo.ClientError.Statement.TypeError",
		"Neo.ClientError.Statement.ArgumentError", "Neo.ClientError.Statement.SemanticError":
		return true
	default:
		return strings.Contains(failure.Msg, "too large to index") // it has no code of its own
	}
}

func explain(err error) error {
	if failure, ok := errors.AsType[*neo4j.Neo4jError](err); ok && failure.HasSecurityCode() {
		return fmt.Errorf("%w: %w", ErrCredentials, err)
	}
	return err
}
