package fallback

import "embed"

const buildSuffix = "_x86.o"

//go:embed *_x86.o
var builds embed.FS
