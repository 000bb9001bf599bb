package flight

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/net/dns/dnsmessage"
)

const (
	maxNames     = 256
	maxAddresses = 16
)

// hosts has the addresses that names resolved to. A replay finds them in /etc/hosts, since a fresh
// process looks up names that the recorded process had long known, and every resolver reads that
// file.
type hosts struct {
	*simplelru.LRU[string, []netip.Addr]
}

func newHosts() *hosts {
	names, _ := simplelru.NewLRU[string, []netip.Addr](maxNames, nil)
	return &hosts{names}
}

func (h *hosts) clone() *hosts {
	other := newHosts()
	for _, name := range h.Keys() {
		addresses, _ := h.Peek(name)
		other.Add(name, slices.Clone(addresses))
	}
	return other
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// learn takes a datagram that may be a DNS answer.
func (h *hosts) learn(datagram []byte) {
	var m dnsmessage.Message
	if m.Unpack(datagram) != nil || !m.Response || len(m.Questions) != 1 {
		return
	}
	name := strings.ToLower(strings.TrimSuffix(m.Questions[0].Name.String(), "."))
	var found []netip.Addr
	for _, answer := range m.Answers {
		switch body := answer.Body.(type) {
		case *dnsmessage.AResource:
			found = append(found, netip.AddrFrom4(body.A))
		case *dnsmessage.AAAAResource:
			found = append(found, netip.AddrFrom16(body.AAAA))
		}
	}
	if len(found) > 0 && hostName.MatchString(name) {
		known, _ := h.Get(name)
		found = append(found, slices.DeleteFunc(known, func(a netip.Addr) bool { return slices.Contains(found, a) })...)
		h.Add(name, found[:min(len(found), maxAddresses)])
	}
}

// lines returns lines for /etc/hosts. Each name gets those of its addresses that were dialled, or
// all if none was. Its aliases are the names that the program may have asked for, before a search
// domain was added.
func (h *hosts) lines(resolvConf string, dialed map[netip.Addr]bool) (text []byte) {
	var domains []string
	for line := range strings.Lines(strings.ToLower(resolvConf)) {
		if words := strings.Fields(line); len(words) > 1 && (words[0] == "search" || words[0] == "domain") {
			domains = words[1:]
		}
	}
	for _, name := range h.Keys() {
		names := []string{name}
		for _, domain := range domains {
			if short, ok := strings.CutSuffix(name, "."+strings.TrimSuffix(domain, ".")); ok {
				names = append(names, short)
			}
		}
		all, _ := h.Peek(name)
		used := slices.DeleteFunc(slices.Clone(all), func(a netip.Addr) bool { return !dialed[a] })
		if len(used) == 0 {
			used = all
		}
		for _, address := range used {
			text = fmt.Appendf(text, "%s %s\n", address, strings.Join(names, " "))
		}
	}
	return text
}
