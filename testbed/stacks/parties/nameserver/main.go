// Command nameserver is a slow name server, by which every name has the address 127.0.0.1 and no other record.
package main

import (
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const delay = 200 * time.Millisecond

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: nameserver HOST:PORT")
	}
	conn, err := net.ListenPacket("udp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	for packet := make([]byte, 1500); ; {
		n, client, err := conn.ReadFrom(packet)
		if err != nil {
			log.Fatal(err)
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) == nil && len(query.Questions) == 1 {
			go answer(conn, client, query)
		}
	}
}

func answer(conn net.PacketConn, client net.Addr, query dnsmessage.Message) {
	time.Sleep(delay)
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true},
		Questions: query.Questions,
	}
	if q := query.Questions[0]; q.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 1},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	packet, err := reply.Pack()
	if err == nil {
		_, err = conn.WriteTo(packet, client)
	}
	if err != nil {
		log.Print(err)
	}
}
