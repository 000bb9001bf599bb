package work

import "net"

// Pairs returns both ends of some connections on loopback.
func Pairs(n int) (pairs [][2]net.Conn, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	for range n {
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return nil, err
		}
		server, err := listener.Accept()
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, [2]net.Conn{client, server})
	}
	return pairs, nil
}
