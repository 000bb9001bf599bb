package envelope

import "context"

type originKey struct{}

// WithOrigin marks the batches that are sent with the returned context as made in this process, by the
// receiver whose timeline has the source id given. Nothing that comes over the network can set a context's
// value, so the mark proves where a chunk came from, which the chunk's own attributes do not.
func WithOrigin(ctx context.Context, sourceID string) context.Context {
	return context.WithValue(ctx, originKey{}, sourceID)
}

// OriginOf returns the source id that WithOrigin was given, or "".
func OriginOf(ctx context.Context) string {
	sourceID, _ := ctx.Value(originKey{}).(string)
	return sourceID
}
