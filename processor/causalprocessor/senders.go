package causalprocessor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/sender"
)

// Senders says which senders may name a process that is not their own, and which may bring verdicts.
type Senders struct {
	Trusted Trusted `mapstructure:"trusted"`
	// Strict forbids both to a sender that cannot be identified.
	Strict bool `mapstructure:"strict"`

	_ struct{}
}

// Trusted lists the relays that may speak for any process, as root outside containers does.
type Trusted struct {
	// Users are names or numbers. They count only outside containers.
	Users []any `mapstructure:"users"`
	// Cgroups are paths as kernel.cgroup gives them. The cgroups below them count too. They may have wildcards.
	Cgroups []string `mapstructure:"cgroups"`
	// Networks hold the client's address.
	Networks []string `mapstructure:"networks"`
	// Ports are this collector's own, on which a receiver asks for credentials.
	Ports []int `mapstructure:"ports"`

	_ struct{}
}

// trustPolicy is the parsed form of Senders.
type trustPolicy struct {
	policy   join.Policy
	networks []netip.Prefix
	ports    []int
}

func (s *Senders) read() (trustPolicy, error) {
	t := &s.Trusted
	d := trustPolicy{policy: join.Policy{Strict: s.Strict, Self: uint32(os.Getuid())}, ports: t.Ports}
	var errs []error
	wrong := func(key, rule string, value any) {
		errs = append(errs, fmt.Errorf("'senders.trusted.%s' must list %s, not %q", key, rule, fmt.Sprint(value)))
	}
	for _, given := range t.Users {
		name := fmt.Sprint(given)
		id, err := strconv.ParseUint(name, 10, 32)
		if err != nil {
			if account, _ := user.Lookup(name); account != nil {
				id, err = strconv.ParseUint(account.Uid, 10, 32)
			}
		}
		d.policy.Users = append(d.policy.Users, uint32(id))
		if err != nil {
			wrong("users", "numbers, or names from /etc/passwd", name)
		}
	}
	for _, pattern := range t.Cgroups {
		_, err := path.Match(pattern, "")
		if err != nil || !path.IsAbs(pattern) || path.Clean(pattern) == "/" || strings.HasPrefix(pattern, "/sys/fs/cgroup") {
			wrong("cgroups", "paths below the root of their hierarchy, such as /system.slice/otelcol.service", pattern)
		}
		d.policy.Cgroups = append(d.policy.Cgroups, path.Clean(pattern))
	}
	for _, text := range t.Networks {
		network, err := netip.ParsePrefix(text)
		d.networks = append(d.networks, network)
		if err != nil {
			wrong("networks", "prefixes such as 10.0.0.0/8", text)
		}
	}
	for _, port := range t.Ports {
		if port < 1 || port > 65535 {
			wrong("ports", "numbers from 1 to 65535", port)
		}
	}
	return d, errors.Join(errs...)
}

// clientOf returns what is known of a request before any of its spans is read.
func (p *causalProcessor) clientOf(ctx context.Context, arrived time.Time) join.Sender {
	c, d := sender.Of(ctx), &p.trustPolicy
	s := join.Sender{Address: c.Address, Path: c.Path, Arrived: arrived.UnixNano(), Relayed: c.Relayed, Policy: d.policy}
	s.Trusted = slices.Contains(d.ports, int(c.Server.Port())) ||
		slices.ContainsFunc(d.networks, func(n netip.Prefix) bool { return n.Contains(c.Address.Addr()) })
	if !s.Trusted {
		var err error
		if s.Owner, err = p.owners.Of(c); err != nil {
			p.logger.Warn("The kernel does not say who owns a client's socket, so a client that is not watched may name any process; "+
				"allow netlink's sock_diag, or set 'senders.strict'", zap.Error(err))
		}
	}
	return s
}

// trustsVerdicts reports whether the verdicts that a sender brings can be taken for an earlier collector's.
func (p *causalProcessor) trustsVerdicts(ctx context.Context, deadline time.Time, from join.Sender) bool {
	from.Host = "" // a sender must not choose which timeline it is checked against
	if from.Relayed && !from.Trusted {
		p.sources.await(ctx, deadline, &from, 0, from.Arrived)
	}
	p.sources.mu.RLock()
	defer p.sources.mu.RUnlock()
	for _, s := range p.sources.list {
		if s.receiver != nil {
			return from.MayBringVerdicts(s.Timeline)
		}
	}
	return from.MayBringVerdicts(nil)
}

func (p *causalProcessor) warnAboutSender(from *join.Sender, message string) {
	entry := p.logger.Check(zap.WarnLevel, message+"; if it is a relay of yours, list it under 'senders.trusted'")
	if entry == nil {
		return
	}
	client := from.Path
	if from.Address.IsValid() {
		client = from.Address.String()
	}
	fields := []zap.Field{zap.String("client", client), zap.Int64("process.pid", from.PID)}
	if o := from.Owner; o != nil && !o.Gone {
		fields = append(fields, zap.Uint32("user", o.User), zap.String("cgroup", o.Cgroup))
	}
	entry.Write(fields...)
}
