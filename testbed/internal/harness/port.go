package harness

import (
	"fmt"
	"math/rand/v2"
	"net"

	"golang.org/x/sys/unix"
)

// These lie below the ports that the kernel picks from, so no client takes one meanwhile.
const firstPort, ports = 20_000, 12_000

// FreeAddress returns one on loopback that nothing listens on, and that no process is
// given again while this one lives.
func FreeAddress() string {
	for range ports {
		if address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(ports)); lease(address) && isFree(address) {
			return address
		}
	}
	panic("no port on loopback is free")
}

// lease takes a name in the abstract namespace, which ends with the process.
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
