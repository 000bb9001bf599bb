package main

import (
	"strings"

	"github.com/underspan/underspan/internal/model/cause"
)

func row(cells ...string) (line string) {
	for _, cell := range cells {
		line += strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " "
	}
	return line + "|\n"
}

// table has an empty line on either side, which keeps it apart from the comments that mark it.
func table(rows string, titles ...string) string {
	return "\n" + row(titles...) + strings.Repeat("|---", len(titles)) + "|\n" + rows + "\n"
}

func code(name string) string { return "`" + name + "`" }

func causeTable() string {
	var rows string
	for _, c := range causes() {
		d := c.Description()
		rows += row(code(c.String()), d.Evidence, d.Culprit)
	}
	return table(rows, "Cause", "Evidence", "Culprit")
}

func stateTable() string {
	var rows string
	for s := range cause.State(cause.States) {
		rows += row(code(s.String()), s.Doc())
	}
	return table(rows, "State", "The thread or request was")
}

func reasonTable() string {
	var rows string
	for _, r := range cause.Reasons {
		rows += row(code(string(r.Reason)), r.Doc)
	}
	return table(rows, code("causal.unexplained"), "Meaning")
}
