// Package hostile tests the collector against senders that lie, input at and over each
// limit, and the least privileges that the docs ask for.
package hostile
