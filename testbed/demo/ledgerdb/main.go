// Command ledgerdb is the demo's database. It has no tracing at all. It appends each
// line from its one client to a file, under a lock that it shares with the backup.
//
// Its listening socket is descriptor 3, and its argument is the file.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"syscall"
)

const listener = 3

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: ledgerdb FILE; the payments service starts it")
	}
	if err := serve(os.Args[1]); err != nil {
		log.Fatal("ledgerdb: ", err)
	}
}

// serve blocks one thread in each call, as a classic database's back end does.
func serve(path string) error {
	runtime.LockOSThread()
	table, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	fd, _, err := syscall.Accept(listener)
	if err != nil {
		return os.NewSyscallError("accept", err)
	}
	client := os.NewFile(uintptr(fd), "client")
	entries := bufio.NewScanner(client)
	for entries.Scan() {
		if err := insert(table, entries.Text()); err != nil {
			return err
		}
		if _, err := io.WriteString(client, "ok\n"); err != nil {
			return err
		}
	}
	return entries.Err()
}

func insert(table *os.File, entry string) error {
	if err := syscall.Flock(int(table.Fd()), syscall.LOCK_EX); err != nil {
		return os.NewSyscallError("flock", err)
	}
	_, err := fmt.Fprintln(table, entry)
	return errors.Join(err, syscall.Flock(int(table.Fd()), syscall.LOCK_UN))
}
