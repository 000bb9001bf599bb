// Command backup copies the demo's database to a disk at each SIGUSR1. It has no
// tracing at all, and it has a common flaw: it keeps the lock until the copy is safe.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// A copy fills a slot of the disk, beyond the part that the service writes to.
const slotOffset, slotSize = 4 << 20, 512 << 10

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: backup FILE DISK; the payments service starts it")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("backup: ", err)
	}
}

func run(from, to string) error {
	runtime.LockOSThread() // so that one thread takes the lock, syncs, and lets go
	table, err := os.OpenFile(from, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	disk, err := os.OpenFile(to, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1)
	fmt.Println("backup is process", os.Getpid())
	for range requests {
		if err := syscall.Flock(int(table.Fd()), syscall.LOCK_EX); err != nil {
			return os.NewSyscallError("flock", err)
		}
		if err := errors.Join(save(table, disk), syscall.Flock(int(table.Fd()), syscall.LOCK_UN)); err != nil {
			return err
		}
	}
	return nil
}

func save(table, disk *os.File) error {
	slot := make([]byte, slotSize)
	if _, err := table.ReadAt(slot, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if _, err := disk.WriteAt(slot, slotOffset); err != nil {
		return err
	}
	fmt.Println("backup is syncing")
	return disk.Sync()
}
