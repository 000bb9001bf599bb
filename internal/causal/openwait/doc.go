// Package openwait finds out whom the waits that are still open are waiting for.
//
// A finished wait names its waker. An open one has none yet, so the other party is
// read from what is waited on: a mutex stores its owner, the kernel lists who holds
// a file lock, and a pipe or a local socket has another end. Each kind of evidence
// has its file. Where there is none, the wait says so, and names nobody.
//
// Only watched processes are looked into. Of any other, just the name is read.
package openwait
