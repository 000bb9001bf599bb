// Package replay tests `record` and `replay` on real programs. REPLAYS says how
// many times each program of the corpus is replayed.
package replay
