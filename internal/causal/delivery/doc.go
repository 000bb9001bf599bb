// Package delivery keeps what we add to spans from harming their way out: it splits a batch
// that our additions would take past a back end's limit, and hides our child spans from
// whatever counts an application's spans.
//
// The back end's limit is unknown, but two sizes are known to be under it: the same batch without
// our additions, which a stock collector would have sent, and a small size that every usual
// limit is above. No request that leaves is larger than both.
package delivery
