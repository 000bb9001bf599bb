package fallback

import "embed"

const buildSuffix = "_arm64.o"

//go:embed *_arm64.o
var builds embed.FS
