// Package domain says what spans mean to a business. Rules turn spans into events,
// an event's context goes down to the spans below it, and an event that ends late
// is set against its root cause.
//
// A parent ends after its children, so it is often in a later batch than they are.
// No span is held back for it: a span learns from its ancestors in the same batch,
// and from those that a bounded memory has kept of earlier ones.
package domain
