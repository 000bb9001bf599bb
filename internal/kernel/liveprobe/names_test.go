package liveprobe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPlainName(t *testing.T) {
	for symbol, want := range map[string]string{
		"work.constprop.0.isra.1":           "work",
		"work.part.0":                       "work.part.0",
		"_ZN4shop8checkoutEb":               "shop::checkout",
		"_ZN4shop8checkoutEb.isra.0":        "shop::checkout",
		"_ZN4shop3pay17h0123456789abcdefE":  "shop::pay",
		"main.(*List[go.shape.[]int]).Push": "main.(*List).Push",
		"main.handle.func1":                 "main.handle.func1",
		"_Znot really one":                  "_Znot really one",
	} {
		assert.Equal(t, want, plainName(symbol))
	}
}

func FuzzNames(f *testing.F) {
	f.Add("_ZN4shop8checkoutEb", "checkout")
	f.Fuzz(func(t *testing.T, symbol, wanted string) {
		near := suggestions{wanted: wanted}
		near.consider(plainName(symbol), symbol)
		if len(wanted) < maxCompared {
			assert.Zero(t, distance(wanted, wanted, 2))
		}
	})
}
