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
	// Users, outside containers, and whatever runs in or below Cgroups may speak for any process.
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

// speaker is one that may have delivered a request.
type speaker struct {
	process *timeline.Process // nil if only its socket is known
	record.Standing
	cgroup    string
	contained bool
}

// speakers reports false if nothing is known of who delivered the request.
func (s *Sender) speakers(couriers []*timeline.Process) (list []speaker, known bool) {
	for _, p := range couriers {
		if p.OwnPID != 0 { // else its task record was lost, and it would look like root
			list = append(list, speaker{p, p.Standing, p.Cgroup(), isContained(p)})
		}
	}
	if o := s.Owner; list == nil && o != nil && !o.Gone {
		list = []speaker{{Standing: record.Standing{User: o.User}, cgroup: o.Cgroup, contained: homeOf(o.Cgroup) != ""}}
	}
	return list, couriers != nil || s.Owner != nil
}

func isContained(p *timeline.Process) bool { return p.Container != "" || p.Standing.PIDs != 0 }

// couldOwn reports whether the process that last sent from the client's address may be the
// client. If not, somebody has taken a port that it used before.
func (s *Sender) couldOwn(p *timeline.Process) bool {
	o, t := s.Owner, p.Timeline()
	if o != nil && o.Gone {
		arrived, ok := t.KernelTime(s.Arrived, s.Arrived)
		return ok && t.SentSince(s.Address, arrived.From.Add(-inTransit))
	}
	if o == nil {
		return true
	} else if id := record.ContainerIn(o.Cgroup); id != "" && !isIn(o.Cgroup, p.Container) &&
		(id != p.Container || homeOf(o.Cgroup) != homeOf(p.Cgroup())) {
		return false // users' numbers repeat across containers
	}
	return o.User == 0 || o.User == p.Standing.User || o.User == p.Standing.EffectiveUser
}

// permitted drops the processes that the sender may not speak for, and reports whether there were any.
func (s *Sender) permitted(couriers, named []*timeline.Process) (kept []*timeline.Process, refused bool) {
	if s.Trusted || len(named) == 0 {
		return named, false
	}
	speakers, known := s.speakers(couriers)
	if !known && !s.Policy.Strict || slices.ContainsFunc(speakers, s.Policy.trusts) {
		return named, false
	}
	kept = slices.DeleteFunc(slices.Clone(named), func(p *timeline.Process) bool {
		return !slices.Contains(couriers, p) && !slices.ContainsFunc(speakers, func(by speaker) bool { return by.sharesTenantWith(p) })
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
	var couriers []*timeline.Process
	if t != nil {
		couriers = s.couriers(t)
	}
	speakers, known := s.speakers(couriers)
	return !known && !s.Policy.Strict || slices.ContainsFunc(speakers, func(by speaker) bool {
		return s.Policy.trusts(by) || !by.contained && by.User == s.Policy.Self
	})
}

func (p *Policy) trusts(by speaker) bool {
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

func (by *speaker) sharesTenantWith(p *timeline.Process) bool {
	its := p.Standing
	sameUser := by.User == its.User && by.User == its.EffectiveUser
	if !by.contained { // the kernel shows it the descriptors of just these
		return sameUser
	}
	if by.process == nil && sameUser && isIn(by.cgroup, p.Container) {
		return true
	}
	if home := homeOf(by.cgroup); home != "" && home == homeOf(p.Cgroup()) {
		return true
	}
	// The number of a namespace that has ended goes to the next.
	coeval := by.process != nil && p.ActiveIn(timeline.Interval{From: by.process.Started, To: record.MaxTime})
	return coeval && isContained(p) && (by.PIDs != 0 && by.PIDs == its.PIDs || by.Network != 0 && by.Network == its.Network)
}

// isIn takes a socket's cgroup, which is known only as far up as the collector's mount reaches. The
// outermost id counts, since a container can name the groups below its own as it likes.
func isIn(cgroup, id string) bool {
	above, _, named := strings.Cut(cgroup, id)
	return id != "" && named && record.ContainerIn(above) == ""
}

var (
	container = regexp.MustCompile(`(?s)^(.*)/[^/]*[0-9a-f]{64}[^/]*`)
	pod       = regexp.MustCompile(`pod[0-9a-f_-]{32,36}(\.slice)?$`)
)

// homeOf cuts a cgroup's path after its pod, or else its container, and is "" if it has
// neither. An id alone would not do: whoever may make a cgroup may give it any name.
func homeOf(cgroup string) string {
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
