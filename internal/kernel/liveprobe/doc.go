// Package liveprobe times one function or event of a running process, or of the kernel on its
// behalf. The files named programs_* are built from bpf/live by `make generate`.
//
// No function of a process gets a uretprobe. A uretprobe replaces the return address on the stack,
// which kills a program that moves its stacks, throws through the frame or switches coroutines, and
// on some kernels a program under seccomp. A call is seen to end instead at the function's own
// return instructions or, if it may leave by a jump, at the instruction to which it returns.
package liveprobe
