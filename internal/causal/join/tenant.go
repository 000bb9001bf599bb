package join

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A verdict names a process's files and peers, and goes to whoever can read the trace.
// So a sender may name only the processes of its own tenant: see docs/security.md.

// Policy is the operator's part of that rule.
type Policy struct {
	// Users may speak for any process, from outside containers. So may whatever runs in or below Cgroups.
	Users   []uint32
	Cgroups []string // patterns for path.Match
	// Strict lets a sender that cannot be identified speak for nobody.
	Strict bool
	// Self is the collector's own user.
	Self uint32
}

// Owner is what the kernel says of the socket that a request came from.
type Owner struct {
	User   uint32
	Cgroup string // "" if it is not known
	// Gone is set if the socket was on this host and has been closed, which hides its owner.
	Gone bool
}

// principal is the identity of a process that may have delivered an OTLP request.
type principal struct {
	process *timeline.Process // nil if only its socket is known
	record.Credentials
	cgroup    string
	contained bool
}

// principals lists those that may have delivered the request. It reports false if nothing is known of them.
func (s *Sender) principals(clients []*timeline.Process) (list []principal, known bool) {
	for _, p := range clients {
		if p.OwnPID != 0 { // else its task record was lost, and it would look like root
			list = append(list, principal{p, p.Credentials, p.Cgroup(), isContained(p)})
		}
	}
	if o := s.Owner; list == nil && o != nil && !o.Gone {
		list = []principal{{Credentials: record.Credentials{User: o.User}, cgroup: o.Cgroup, contained: tenantCgroup(o.Cgroup) != ""}}
	}
	return list, clients != nil || s.Owner != nil
}

func isContained(p *timeline.Process) bool { return p.Container != "" || p.Credentials.PIDs != 0 }

// couldOwn reports whether the process that last sent from the client's address may be the
// client. If not, somebody has taken a port that it used before.
func (s *Sender) couldOwn(p *timeline.Process) bool {
	o, t := s.Owner, p.Timeline()
	if o != nil && o.Gone {
		arrived, ok := t.KernelTime(s.Arrived, s.Arrived)
		return ok && t.SentSince(s.Address, arrived.From.Add(-maxTransit))
	}
	if o == nil {
		return true
	}
	if id := record.ContainerIn(o.Cgroup); id != "" && !isIn(o.Cgroup, p.Container) &&
		(id != p.Container || tenantCgroup(o.Cgroup) != tenantCgroup(p.Cgroup())) {
		return false // users' numbers repeat across containers
	}
	return o.User == 0 || o.User == p.Credentials.User || o.User == p.Credentials.EffectiveUser
}

// permitted drops the processes that the sender may not speak for, and reports whether there were any.
func (s *Sender) permitted(clients, named []*timeline.Process) (kept []*timeline.Process, refused bool) {
	if s.Trusted || len(named) == 0 {
		return named, false
	}
	principals, known := s.principals(clients)
	if !known && !s.Policy.Strict || slices.ContainsFunc(principals, s.Policy.trusts) {
		return named, false
	}
	kept = slices.DeleteFunc(slices.Clone(named), func(p *timeline.Process) bool {
		return !slices.Contains(clients, p) && !slices.ContainsFunc(principals, func(by principal) bool { return by.sharesTenantWith(p) })
	})
	return kept, len(kept) < len(named)
}

// MayBringVerdicts reports whether the verdicts that come with a request can be an earlier
// collector's. t is this node's timeline, or nil.
func (s *Sender) MayBringVerdicts(t *timeline.Timeline) bool {
	switch {
	case s.Trusted:
		return true
	case !s.Address.IsValid() && s.Path == "": // from a queue or a file
		return !s.Policy.Strict
	case !s.Relayed:
		return false
	}
	var clients []*timeline.Process
	if t != nil {
		clients = s.clients(t)
	}
	principals, known := s.principals(clients)
	return !known && !s.Policy.Strict || slices.ContainsFunc(principals, func(by principal) bool {
		return s.Policy.trusts(by) || !by.contained && by.User == s.Policy.Self
	})
}

func (p *Policy) trusts(by principal) bool {
	if !by.contained && (by.User == 0 || slices.Contains(p.Users, by.User)) {
		return true
	}
	// A path that was cut short does not begin with a slash, and could have been made to look like any.
	for dir := by.cgroup; len(p.Cgroups) > 0 && len(dir) > 1 && dir[0] == '/'; dir = path.Dir(dir) {
		for _, pattern := range p.Cgroups {
			if matches, _ := path.Match(pattern, dir); matches { // the configuration has checked the pattern
				return true
			}
		}
	}
	return false
}

func (by *principal) sharesTenantWith(p *timeline.Process) bool {
	target := p.Credentials
	sameUser := by.User == target.User && by.User == target.EffectiveUser
	if !by.contained { // /proc shows a user the descriptors of just that user's processes
		return sameUser
	}
	if by.process == nil && sameUser && isIn(by.cgroup, p.Container) {
		return true
	}
	if tenant := tenantCgroup(by.cgroup); tenant != "" && tenant == tenantCgroup(p.Cgroup()) {
		return true
	}
	// A namespace's number is reused once it has ended, so both processes must have lived at the same time.
	concurrent := by.process != nil && p.ActiveIn(timeline.Interval{From: by.process.Started, To: record.MaxTime})
	return concurrent && isContained(p) && (by.PIDs != 0 && by.PIDs == target.PIDs || by.Network != 0 && by.Network == target.Network)
}

// isIn reports whether a socket's cgroup lies in a container. That path is known only as far up as
// the collector's mount reaches. The outermost container id in it counts, since a container can name the groups below its own as it likes.
func isIn(cgroup, id string) bool {
	above, _, named := strings.Cut(cgroup, id)
	return id != "" && named && record.ContainerIn(above) == ""
}

var (
	container = regexp.MustCompile(`(?s)^(.*)/[^/]*[0-9a-f]{64}[^/]*`)
	pod       = regexp.MustCompile(`pod[0-9a-f_-]{32,36}(\.slice)?$`)
)

// tenantCgroup cuts a cgroup's path after its pod, or else its container, and is "" if it has
// neither. An id alone would not do: whoever may make a cgroup may give it any name.
func tenantCgroup(cgroup string) string {
	parts := container.FindStringSubmatch(cgroup)
	switch {
	case parts == nil:
		return ""
	case pod.MatchString(parts[1]):
		return parts[1]
	default:
		return parts[0]
	}
}
