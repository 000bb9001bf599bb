// Package openwait finds out whom the waits that are still open are waiting for.
//
// A finished wait names its waker. An open wait has no waker yet, so the other party, the holder,
// is read from the object that is waited on: a mutex stores its owner, the kernel lists who holds a
// file lock, and a pipe or a local socket has another end. Each kind of evidence has its own file.
// Without evidence, a finding says so and names nobody. The holders form a wait-for graph, and a
// cycle in it is a deadlock.
//
// Only watched processes are inspected. Of any other process, only the name is read.
package openwait
