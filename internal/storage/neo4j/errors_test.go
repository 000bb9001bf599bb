package neo4j

import (
	"context"
	"testing"

	"github.com/neo4j/neo4j-go-driver/v6/neo4j"
	"github.com/stretchr/testify/assert"
)

func TestAServersTroubleCostsNoRow(t *testing.T) {
	for _, code := range []string{
		"Neo.DatabaseError.Transaction.TransactionCommitFailed", "Neo.DatabaseError.Statement.ExecutionFailed",
		"Neo.TransientError.General.MemoryPoolOutOfMemoryError", "Neo.ClientError.General.ForbiddenOnReadOnlyDatabase",
		"Neo.ClientError.Database.DatabaseNotFound", "Neo.ClientError.Security.Forbidden", "Neo.ClientError.Statement.SyntaxError",
	} {
		assert.False(t, isRowError(&neo4j.Neo4jError{Code: code}), code)
	}
	assert.False(t, isRowError(context.DeadlineExceeded))
}
