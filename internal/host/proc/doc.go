// Package proc reads what the kernel shows of a live thread, in /proc and through
// sock_diag: its syscall, its descriptors, and the locks and sockets behind them.
//
// Nothing here stops or traces a thread, or walks its address space. Nor is a file
// behind a descriptor ever opened or asked for its attributes: its file system may
// be what hangs.
//
// Everything is asked by thread id, because the entries of a process are empty
// once its main thread has exited.
package proc
