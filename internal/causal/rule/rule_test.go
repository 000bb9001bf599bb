package rule_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachRuleHasAnIDOfItsOwnAndSaysWhatItRestsOn(t *testing.T) {
	core, _ := filepath.Glob("../*/*.go")
	runtimes, _ := filepath.Glob("../runtimes/*/*.go")
	seen := map[string]bool{}
	for _, path := range slices.Concat(core, runtimes) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		var comment *ast.CommentGroup
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.GenDecl:
				comment = n.Doc
				if n.Lparen.IsValid() {
					comment = nil // it heads the group
				}
			case *ast.ValueSpec:
				if n.Doc != nil {
					comment = n.Doc
				}
			case *ast.CallExpr:
				if id, declares := idOf(n); declares {
					assert.Equal(t, "rules.go", filepath.Base(path), id)
					assert.Regexp(t, `^`+file.Name.Name+`\.[a-z_]+$`, id)
					assert.NotNil(t, comment, "%s has no comment", id)
					assert.False(t, seen[id], "%s is declared twice", id)
					seen[id], comment = true, nil
				}
			}
			return true
		})
	}
	assert.Contains(t, seen, "account.futex_woken")
	assert.Contains(t, seen, "cpython.gil")
}

func idOf(call *ast.CallExpr) (string, bool) {
	function, ok := call.Fun.(*ast.SelectorExpr)
	if !ok || function.Sel.Name != "New" && function.Sel.Name != "ForCause" {
		return "", false
	}
	if from, ok := function.X.(*ast.Ident); !ok || from.Name != "rule" {
		return "", false
	}
	id, _ := strconv.Unquote(call.Args[0].(*ast.BasicLit).Value)
	return id, true
}
