package neo4j

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// overflow names the node that stands for the processes, or the resources, past the cap.
const overflow = "(other)"

func overflowNode(l label) node { return node{l, overflow, properties{"name": overflow}} }

func businessNode(event, id string) node {
	return node{businessLabel, event + "/" + id, properties{"event": event, "id": id}}
}

// processNode stands for every run of a program on a host, since pids come and go,
// and come again for other programs.
func processNode(host, name string) node { return onHost(processLabel, host, name) }

func onHost(l label, host, name string) node {
	n := node{l, strconv.Quote(host) + name, properties{"name": name}}
	if host != "" {
		n.properties["host"] = host
	}
	return n
}

// minEphemeralPort is the start of Linux's default range of ephemeral ports.
const minEphemeralPort = 32768

// serial matches what tells one temporary file, log segment or pod from the next.
var serial = regexp.MustCompile(`[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-fA-F]{12,}|[0-9]{5,}`)

// resourceNode returns one node for all resources whose names differ only in a generated part, such
// as a serial number or an ephemeral port. A network peer is the same node from every host, unless
// it is on loopback.
func resourceNode(host, name string) node {
	peer, err := netip.ParseAddrPort(name)
	if err != nil {
		return onHost(resourceLabel, host, serial.ReplaceAllLiteralString(name, "*"))
	}
	if peer.Port() >= minEphemeralPort {
		name = name[:strings.LastIndexByte(name, ':')] + ":*"
	}
	if !peer.Addr().IsLoopback() {
		host = ""
	}
	return onHost(resourceLabel, host, name)
}
