package ptracer

import (
	"errors"
	"flag"
	"os"
	"testing"
)

// The seed is fixed unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
