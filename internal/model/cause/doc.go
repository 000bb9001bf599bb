// Package cause holds three tables: the states that a span's time is cut into, the causes that a
// verdict can give, and the reasons why a span has neither. Users script against their names.
//
// Code that treats some causes differently from others asks a column of the table, and keeps no
// list of its own. No column has a default: its zero value is invalid, and a test rejects it. So
// a new cause cannot be added without deciding how it is followed, worded, shown and alerted on.
package cause

//go:generate go run ./generate ../../..
