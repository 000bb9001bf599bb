// Package proc reads what the kernel shows of live threads, in /proc and through sock_diag:
// their status, mappings, memory and syscalls, their descriptors, and the locks and sockets
// behind those. Nothing here stops or traces a thread.
//
// The methods of [Node] are for a thread that may be hung. They never walk its address
// space, and never open a file behind a descriptor or ask for its attributes: its file
// system may be what hangs. They take a thread id, because the entries of a process are
// empty once its main thread has exited.
package proc
