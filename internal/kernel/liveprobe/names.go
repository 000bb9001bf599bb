package liveprobe

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/host/elffile"
)

const maxNear, maxCompared = 5, 128

var (
	// cloneSuffix matches a compiler's whole copy of a function. A .part or .cold is only a piece
	// of one.
	cloneSuffix = regexp.MustCompile(`(\.(constprop|isra|lto_priv|llvm|__uniq)\.\d+)+$`)
	coldSuffix  = regexp.MustCompile(`\.cold(\.\d+)?$`)
)

// plainName is what a programmer calls a symbol: demangled, and with neither parameters,
// type arguments nor a clone's suffix.
func plainName(symbol string) string {
	if n := len(symbol); n > 0 && symbol[n-1] >= '0' && symbol[n-1] <= '9' && strings.Contains(symbol, ".") {
		symbol = cloneSuffix.ReplaceAllString(symbol, "")
	}
	if strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R") {
		if !strings.Contains(symbol, ".part.") {
			return elffile.Demangled(symbol, 11)
		}
	} else if from, to := strings.IndexByte(symbol, '['), strings.LastIndexByte(symbol, ']'); from > 0 && to > from {
		return symbol[:from] + symbol[to+1:]
	}
	return symbol
}

func isCold(symbol string) bool {
	return strings.Contains(symbol, ".cold") && coldSuffix.MatchString(symbol)
}

// suggestions collects the names that are most like a name that was not found.
type suggestions struct {
	wanted string
	found  []near
}

type near struct {
	distance int
	shown    string
}

// consider compares a name with the wanted one, and may suggest it in the form shown.
func (n *suggestions) consider(name, shown string) {
	wanted, name := strings.ToLower(n.wanted), strings.ToLower(name)
	limit := max(2, len(wanted)/4)
	// A package or a namespace may have been left out.
	d := min(distance(wanted, name, limit), 1+distance(wanted, name[strings.LastIndexAny(name, ".:")+1:], limit))
	if d > limit && (len(wanted) < 3 || !strings.Contains(name, wanted)) {
		return
	} else if d > limit {
		d = limit + len(name) - len(wanted)
	}
	if !slices.ContainsFunc(n.found, func(f near) bool { return f.shown == shown }) {
		n.found = append(n.found, near{d, shown})
		slices.SortStableFunc(n.found, func(a, b near) int { return cmp.Compare(a.distance, b.distance) })
		n.found = n.found[:min(len(n.found), maxNear)]
	}
}

func (n *suggestions) String() string {
	if len(n.found) == 0 {
		return "nothing has a name like it, and `underspan probe --list` shows what there is"
	}
	var names []string
	for _, f := range n.found {
		names = append(names, fmt.Sprintf("%q", f.shown))
	}
	return "near matches: " + strings.Join(names, ", ")
}

// distance returns the edit distance between two names, or any number above limit if it exceeds
// that.
func distance(a, b string, limit int) int {
	if len(a) > len(b)+limit || len(b) > len(a)+limit || len(b) >= maxCompared {
		return limit + 1
	}
	var row [maxCompared]int
	for j := range len(b) + 1 {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
