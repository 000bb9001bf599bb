package main

import (
	"fmt"
	"strings"

	"github.com/underspan/underspan/internal/model/cause"
)

// tsTable is a union type of names, and a map from each name to a value.
type tsTable struct{ names, entries []string }

func (t *tsTable) add(name, format string, args ...any) {
	t.names = append(t.names, fmt.Sprintf("\n  | %q", name))
	t.entries = append(t.entries, fmt.Sprintf("  [%q, %s],\n", name, fmt.Sprintf(format, args...)))
}

// source keys the map by string, since a later release may send a name that is not in the union.
func (t *tsTable) source(union, constant, value, comment string) string {
	return fmt.Sprintf("\nexport type %s =%s;\n\n/** %s */\nexport const %s = new Map<string, %s>([\n%s]);\n",
		union, strings.Join(t.names, ""), comment, constant, value, strings.Join(t.entries, ""))
}

func typeScript() string {
	var stateRows, causeRows, reasonRows tsTable
	for s := range cause.State(cause.States) {
		stateRows.add(s.String(), "%q", s.Title())
	}
	for _, c := range causes() {
		d := c.Description()
		causeRows.add(c.String(), "{ title: %q, state: %q, shade: %q }", d.Title, c.State(), d.Shade)
	}
	for _, r := range cause.Reasons {
		reasonRows.add(string(r.Reason), "%q", r.Hint)
	}
	return "// Code generated from internal/model/cause by go generate. DO NOT EDIT.\n" +
		stateRows.source("StateName", "STATES", "string", "The title of each state, in the order in which states are shown.") +
		causeRows.source("CauseName", "CAUSES", "{ title: string; state: StateName; shade: string }", "A cause's shade, if it has one, is mixed into its state's colour.") +
		reasonRows.source("ReasonName", "UNEXPLAINED", "string", "What happened, and what to do, for each value of causal.unexplained.")
}
