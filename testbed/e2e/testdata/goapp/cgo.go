package main

// #include <unistd.h>
// static __thread volatile char moves_the_runtimes_slot[64];
// static void nap(int us) { moves_the_runtimes_slot[0]++; usleep(us); }
import "C"

func init() {
	work["in C"] = func() func() { return func() { C.nap(C.int(wait.Microseconds() + 40_000)) } }
}
