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

// leastEphemeralPort is where Linux's default range starts.
const leastEphemeralPort = 32768

// serial matches what tells one temporary file, log segment or pod from the next.
var serial = regexp.MustCompile(`[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-fA-F]{12,}|[0-9]{5,}`)

// resourceNode stands for the resources whose names differ only in a part that is
// made up anew each time. A peer is the same from every host, unless it is on loopback.
func resourceNode(host, name string) node {
	peer, err := netip.ParseAddrPort(name)
	if err != nil {
		return onHost(resourceLabel, host, serial.ReplaceAllLiteralString(name, "*"))
	}
	if peer.Port() >= leastEphemeralPort {
		name = name[:strings.LastIndexByte(name, ':')] + ":*"
	}
	if !peer.Addr().IsLoopback() {
		host = ""
	}
	return onHost(resourceLabel, host, name)
}
