// Package domain says what spans mean to a business. Rules turn spans into events, the spans below
// an event inherit its context, and an event that misses its deadline or window is linked to its
// root cause.
//
// A parent ends after its children, so it is often in a later batch than they are. No span is held
// back to wait for it: a span inherits from its ancestors in the same batch, and from those of
// earlier batches that a bounded cache still holds.
package domain
