package harness

import (
	"fmt"
	"math/rand/v2"
	"net"

	"golang.org/x/sys/unix"
)

// These ports lie below the kernel's ephemeral range, so no client takes one before its server listens.
const firstPort, ports = 20_000, 12_000

// FreeAddress returns a loopback address that nothing listens on. No other call returns the same address, in any
// process, while this process lives.
func FreeAddress() string {
	for range ports {
		if address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(ports)); lease(address) && isFree(address) {
			return address
		}
	}
	panic("no port on loopback is free")
}

// lease reserves an address by binding a Unix socket in the abstract namespace, which the kernel frees when this
// process ends.
func lease(address string) bool {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		panic(err)
	}
	if unix.Bind(socket, &unix.SockaddrUnix{Name: "@underspan-test-" + address}) != nil {
		unix.Close(socket)
		return false
	}
	return true
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
