package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/present/terminal"
)

// show prints an act's span, and fails if its verdict is wrong.
func show(text *terminal.Text, a act, trace string, spans []explained.Span) error {
	name := "POST /payments"
	if a.instant {
		name = "write ledger"
	}
	at := slices.IndexFunc(spans, func(s explained.Span) bool { return s.TraceID().String() == trace && s.Name() == name })
	if at < 0 {
		return fmt.Errorf("%s: trace %s did not arrive", a.title, trace)
	}
	span := spans[at]
	text.Line("\n== %s ==\n", a.title)
	text.Span("", span, "")

	var errs []error
	check := func(key, got, want string) {
		if want != "" && got != want {
			errs = append(errs, fmt.Errorf("%s: %s is %q, and should be %q", a.title, key, got, want))
		}
	}
	check(attr.RootCause, span.Text(attr.RootCause), a.cause)
	check(attr.Chain, strings.Join(span.List(attr.Chain), " "), strings.Join(a.chain, " "))
	check(attr.CulpritName, span.Text(attr.CulpritName), a.culprit)
	if a.instant {
		check(domain.AttrTriggerEvent, span.Text(domain.AttrTriggerEvent), "payment")
		check(domain.AttrMissRootCause, span.Text(domain.AttrMissRootCause), a.cause)
	}
	return errors.Join(errs...)
}
