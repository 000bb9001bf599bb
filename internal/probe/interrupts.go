package probe

// ReadsInInterrupts reports whether a program may read a process's memory in an interrupt, on this kernel.
func ReadsInInterrupts() bool { return !readingInInterruptsCanHang(KernelRelease()) }
