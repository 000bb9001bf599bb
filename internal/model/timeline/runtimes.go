package timeline

import (
	"slices"
	"strings"
)

// HotSpot gives its own threads these names.
var (
	collectors = []string{"VM Thread", "GC Thread#", "G1 ", "ZDriver", "ZWorker", "XDriver", "Shenandoah "}
	services   = []string{"C1 Compiler", "C2 Compiler", "VM Periodic"}
)

// Those of the workers of Tokio, .NET and Kotlin's coroutines.
var taskPools = []string{"tokio-rt-worker", "tokio-runtime-w", ".NET TP Worker", ".NET ThreadPool", "DefaultDispatch"}

func hasAny(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// CollectsForHotSpot reports whether a thread's name is that of one that stops a
// JVM's others, or frees the memory for which they stall.
func CollectsForHotSpot(name string) bool { return hasAny(name, collectors) }

// RunsTasks reports whether the thread is a runtime's worker, which takes up another
// task whenever one is suspended.
func (t *Thread) RunsTasks() bool { return hasAny(t.Name, taskPools) }

// IsHotSpots reports whether the thread is a JVM's own, and runs no Java code.
func (t *Thread) IsHotSpots() bool { return hasAny(t.Name, collectors) || hasAny(t.Name, services) }
