// Package fault parses and matches the changes that a replay can make to what was recorded.
package fault

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
)

// Action is what a fault does, and the name of its flag.
type Action string

// The actions.
const (
	Fail    Action = "fail"
	Delay   Action = "delay"
	Timeout Action = "timeout"
)

// MaxDuration bounds a delay or a timeout.
const MaxDuration = 24 * time.Hour

var amounts = map[Action]string{Fail: "errno", Delay: "by", Timeout: "to"}

// Fault is an action on the calls that match. An empty field matches any call.
type Fault struct {
	Action Action
	// Text is how the user wrote it.
	Text       string
	Syscall    string
	Path       string
	Host, Port string
	Nth        int
	Errno      unix.Errno
	Duration   time.Duration
}

func (f Fault) String() string { return "--" + string(f.Action) + " " + f.Text }

// Parse reads a comma list of KEY=VALUE.
func Parse(action Action, text string) (Fault, error) {
	f, seen := Fault{Action: action, Text: text}, map[string]bool{}
	for item := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(item, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		var err error
		switch {
		case value == "":
			err = fmt.Errorf("%q is not KEY=VALUE", item)
		case seen[key]:
			err = fmt.Errorf("%s is given twice", key)
		default:
			err = f.set(key, value)
		}
		seen[key] = true
		if err != nil {
			return Fault{}, fmt.Errorf("%v: %w", f, err)
		}
	}
	switch {
	case !seen[amounts[action]]:
		return Fault{}, fmt.Errorf("%v: it needs %s=", f, amounts[action])
	case !seen["syscall"] && !seen["path"] && !seen["peer"]:
		return Fault{}, fmt.Errorf("%v: it needs syscall=, path= or peer=, to say what it acts on", f)
	case seen["path"] && seen["peer"]:
		return Fault{}, fmt.Errorf("%v: no call has both a path and a peer", f)
	}
	return f, nil
}

func (f *Fault) set(key, value string) (err error) {
	switch {
	case key == "syscall":
		f.Syscall = strings.ToLower(value)
		if alias, ok := map[string]string{"recv": "recvfrom", "send": "sendto"}[f.Syscall]; ok {
			f.Syscall = alias
		}
		if !ptracer.Known(f.Syscall) {
			return fmt.Errorf("there is no syscall %q", value)
		}
	case key == "path":
		if _, err := filepath.Match(value, ""); err != nil {
			return fmt.Errorf("path=%s is not a glob: %w", value, err)
		}
		f.Path = value
	case key == "peer":
		f.Host, f.Port, err = ParsePeer(value)
	case key == "nth":
		f.Nth, err = strconv.Atoi(value)
		if err != nil || f.Nth < 1 {
			return fmt.Errorf("nth counts from 1, and cannot be %q", value)
		}
	case key != amounts[f.Action]:
		return fmt.Errorf("unknown key %q; the keys are syscall, path, peer, nth and %s", key, amounts[f.Action])
	case key == "errno":
		f.Errno, err = parseErrno(strings.ToUpper(value))
	default:
		f.Duration, err = time.ParseDuration(strings.ToLower(value))
		if err != nil || f.Duration < 0 || f.Duration > MaxDuration {
			return fmt.Errorf("%s=%s is not a duration from 0s to 24h, such as 250ms", key, value)
		}
	}
	return err
}

func parseErrno(name string) (unix.Errno, error) {
	if errno, ok := map[string]unix.Errno{"EWOULDBLOCK": unix.EAGAIN, "EOPNOTSUPP": unix.ENOTSUP}[name]; ok {
		return errno, nil
	}
	for errno := unix.Errno(1); errno < 256; errno++ {
		if unix.ErrnoName(errno) == name {
			return errno, nil
		}
	}
	return 0, fmt.Errorf("there is no errno %q; give a name, such as ECONNREFUSED", name)
}

// ParsePeer splits HOST:PORT. Either part may be *.
func ParsePeer(text string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(strings.ToLower(text))
	if err != nil {
		return "", "", fmt.Errorf("the peer %q is not HOST:PORT", text)
	}
	if n, err := strconv.ParseUint(port, 10, 16); err == nil {
		port = strconv.FormatUint(n, 10)
	} else if port != "*" {
		return "", "", fmt.Errorf("the port of %q is neither a number up to 65535 nor *", text)
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	} else if host == "" {
		host = "*"
	} else if host != "*" && host != "localhost" {
		return "", "", errors.New("a recording knows peers by address: give an IP address, localhost or * in place of " + host)
	}
	return host, port, nil
}

// Subject is a call or an answer, as a fault is matched against it.
type Subject struct {
	// Syscalls has each name that the call goes by.
	Syscalls []string
	// Resources has paths, and addresses as HOST:PORT.
	Resources []string
}

// Matches says whether the fault applies to a subject. It ignores Nth: the caller counts the
// matches.
func (f *Fault) Matches(s Subject) bool {
	named := f.Syscall == "" || slices.Contains(s.Syscalls, f.Syscall)
	if !named || f.Path == "" && f.Host == "" {
		return named
	}
	for _, resource := range s.Resources {
		if f.Path != "" && strings.HasPrefix(resource, "/") && ptracer.Matches(f.Path, resource) || f.Host != "" && IsPeer(f.Host, f.Port, resource) {
			return true
		}
	}
	return false
}

// IsPeer says whether an address fits a host and a port that ParsePeer has returned.
func IsPeer(host, port, address string) bool {
	peer, err := netip.ParseAddrPort(address)
	return err == nil && (port == "*" || port == strconv.Itoa(int(peer.Port()))) &&
		(host == "*" || host == peer.Addr().String() || host == "localhost" && peer.Addr().IsLoopback())
}
