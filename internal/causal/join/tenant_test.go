package join_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

type resident struct {
	record.Credentials
	cgroup  string
	started time.Duration
}

func user(id uint32) resident {
	return resident{Credentials: record.Credentials{User: id, EffectiveUser: id}, cgroup: "/system.slice/app.service"}
}

// boxed is root in a container, whose id is one digit repeated.
func boxed(parent, digit string, pids, network uint32) resident {
	return resident{Credentials: record.Credentials{PIDs: pids, Network: network}, cgroup: parent + "/cri-" + strings.Repeat(digit, 64) + ".scope"}
}

const (
	podA = "/kubepods.slice/kubepods-pod11111111_2222_3333_4444_555555555555.slice"
	podB = "/kubepods.slice/kubepods-pod99999999_2222_3333_4444_555555555555.slice"
)

var clientAt = netip.MustParseAddrPort("127.0.0.1:40000")

// neighbours has process 10 work for 50 ms, and its child 20 send a request after that.
func neighbours(subject, client resident) *timeline.Timeline {
	b := tt.New()
	b.Unannounced(10, 10).Name(1, subject.cgroup).Task(tt.Task{Credentials: subject.Credentials, Cgroup: 1, Host: "victim", Instance: "instance"}).Run(50 * ms)
	b.Unannounced(20, 20).At(70*ms).Name(2, client.cgroup).Task(tt.Task{Credentials: client.Credentials, Cgroup: 2, Parent: 10, Started: client.started}).
		Endpoints(9, clientAt.String(), "127.0.0.1:4318").Run(ms).Transfer(tt.Transfer{Socket: 9, Send: true})
	return b.Timeline(time.Second)
}

func assertSpeaks(t *testing.T, want bool, tl *timeline.Timeline, sender join.Sender, name string) {
	t.Helper()
	expected := outcome{reason: cause.Refused}
	if want {
		expected = outcome{join.ByTiming, "", 10}
	}
	assert.Equal(t, []outcome{expected}, outcomes(tl, sender, span(ms, 30*ms)), name)
}

func TestASenderSpeaksOnlyForItsTenant(t *testing.T) {
	a, setuid, later := boxed(podA, "a", 7, 70), user(1000), boxed("/docker", "b", 7, 70)
	setuid.EffectiveUser, later.started = 0, 60*ms
	lookalike := user(1000)
	lookalike.cgroup = "/user.slice/user-1000.slice" + a.cgroup
	for name, c := range map[string]struct {
		subject, client resident
		policy          join.Policy
		want            bool
	}{
		"the same user":                         {subject: user(1000), client: user(1000), want: true},
		"another user":                          {subject: user(1000), client: user(1001)},
		"a user, for root":                      {subject: user(0), client: user(1000)},
		"a user, for its setuid program":        {subject: setuid, client: user(1000)},
		"a setuid program, for root":            {subject: user(0), client: setuid},
		"root, as docker-proxy is":              {subject: a, client: user(0), want: true},
		"a user, for a container":               {subject: a, client: user(1000)},
		"root in a container, for the host":     {subject: user(0), client: a},
		"root in a bare PID namespace":          {subject: user(0), client: resident{Credentials: record.Credentials{PIDs: 7}}},
		"root in a container with hostPID":      {subject: user(0), client: boxed(podB, "b", 0, 0)},
		"the same container":                    {subject: a, client: a, want: true},
		"a sidecar":                             {subject: a, client: boxed(podA, "b", 8, 70), want: true},
		"a sidecar on the host's network":       {subject: boxed(podA, "a", 7, 0), client: boxed(podA, "b", 8, 0), want: true},
		"a sidecar that shares only a network":  {subject: boxed("/docker", "a", 7, 70), client: boxed("/docker", "b", 8, 70), want: true},
		"another pod":                           {subject: a, client: boxed(podB, "b", 8, 80)},
		"two containers on the host's network":  {subject: boxed("/docker", "a", 7, 0), client: boxed("/docker", "b", 8, 0)},
		"the heir to a dead namespace's number": {subject: boxed("/docker", "a", 7, 70), client: later},
		"a cgroup named after the container":    {subject: a, client: lookalike},
		"a trusted user":                        {a, user(1000), join.Policy{Users: []uint32{1000}}, true},
		"a trusted user's id in a container":    {a, boxed(podB, "b", 8, 80), join.Policy{Users: []uint32{0}}, false},
		"a trusted cgroup":                      {a, boxed(podB, "b", 8, 80), join.Policy{Cgroups: []string{"/kubepods.slice/*pod9999*"}}, true},
		"a part of a trusted cgroup's name":     {a, user(1000), join.Policy{Cgroups: []string{"/system.slice/app"}}, false},
	} {
		tl := neighbours(c.subject, c.client)
		claims := []join.Sender{{PID: 10}, {PID: 10, Host: "victim"}, {PID: 10, Host: tt.Host}, {Instance: "instance"}}
		for _, claim := range claims {
			for _, claim.Relayed = range []bool{false, true} {
				claim.Address, claim.Policy = clientAt, c.policy
				assertSpeaks(t, c.want, tl, claim, fmt.Sprintf("%s: %+v", name, claim))
			}
		}
		if id := tl.Process(10, record.MaxTime).Container; id != "" && c.client != lookalike { // which has that id itself
			assertSpeaks(t, c.want, tl, join.Sender{Container: id, Address: clientAt, Relayed: true, Policy: c.policy}, name+": by the container's id")
		}
	}
}

func TestASenderThatTheTimelineDoesNotKnow(t *testing.T) {
	unknown, strict := netip.MustParseAddrPort("127.0.0.1:50000"), join.Policy{Strict: true}
	tl := neighbours(user(1000), user(1000))
	for name, c := range map[string]struct {
		sender join.Sender
		want   bool
	}{
		"the same user's socket":                {join.Sender{Address: unknown, Owner: &join.Owner{User: 1000}, Policy: strict}, true},
		"root's":                                {join.Sender{Address: unknown, Owner: &join.Owner{}}, true},
		"root's in a container":                 {join.Sender{Address: unknown, Owner: &join.Owner{Cgroup: boxed(podB, "b", 0, 0).cgroup}}, false},
		"another user's":                        {join.Sender{Address: unknown, Owner: &join.Owner{User: 1001}}, false},
		"another user's, on a port used before": {join.Sender{Address: clientAt, Owner: &join.Owner{User: 1001}}, false},
		"one that hung up":                      {join.Sender{Address: unknown, Owner: &join.Owner{Gone: true}}, false},
		"a watched one that hung up":            {join.Sender{Address: clientAt, Owner: &join.Owner{Gone: true}, Arrived: tt.New().Wall(80 * ms)}, true},
		"one that hung up a port used before":   {join.Sender{Address: clientAt, Owner: &join.Owner{Gone: true}, Arrived: tt.New().Wall(500 * ms)}, false},
		"nothing is known":                      {join.Sender{}, true},
		"nothing is known, strictly":            {join.Sender{Policy: strict}, false},
		"a trusted connection":                  {join.Sender{Address: unknown, Owner: &join.Owner{User: 1001}, Trusted: true, Policy: strict}, true},
	} {
		c.sender.PID = 10
		assertSpeaks(t, c.want, tl, c.sender, name)
	}
	nested := boxed("/outer"+podA, "a", 7, 0)
	own := &join.Owner{Cgroup: strings.TrimPrefix(nested.cgroup, "/outer")}
	assertSpeaks(t, true, neighbours(nested, nested), join.Sender{PID: 10, Address: unknown, Owner: own}, "a cgroup seen from inside a namespace")
}

func TestAnUnwatchedContainerCannotPassForAnother(t *testing.T) {
	a, b := boxed(podA, "a", 7, 0), boxed(podB, "b", 8, 0)
	from := func(address netip.AddrPort, cgroup string) join.Sender {
		return join.Sender{PID: 10, Address: address, Owner: &join.Owner{Cgroup: cgroup}}
	}
	assertSpeaks(t, true, neighbours(a, a), from(clientAt, a.cgroup), "its own port")
	assertSpeaks(t, false, neighbours(a, a), from(clientAt, b.cgroup), "a port that another container used")
	assertSpeaks(t, false, neighbours(a, user(0)), from(clientAt, b.cgroup), "a port that root used")
	assertSpeaks(t, false, neighbours(a, a), from(netip.MustParseAddrPort("127.0.0.1:50000"), b.cgroup+a.cgroup), "a group of its own, named after the other")
	assertSpeaks(t, false, neighbours(a, a), from(clientAt, b.cgroup+a.cgroup), "both at once")
}

func TestAWorkerOfAnotherUserSpeaksForItselfAndNotForItsParent(t *testing.T) {
	assert.Equal(t, []outcome{{join.ByTiming, "", 20}, {reason: cause.Refused}},
		outcomes(neighbours(user(0), user(33)), join.Sender{PID: 10, Address: clientAt}, span(70*ms+ms/4, 70*ms+ms/2), span(ms, 30*ms)))
}

func TestASenderWhoseTaskRecordWasLostIsNotTakenForRoot(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Run(50 * ms)
	b.Unannounced(20, 20).Endpoints(9, clientAt.String(), "127.0.0.1:4318").Transfer(tt.Transfer{Socket: 9, Send: true})
	assertSpeaks(t, false, b.Timeline(time.Second), join.Sender{PID: 10, Address: clientAt}, "")
}

func TestWhoMayBringVerdicts(t *testing.T) {
	far, strict := netip.MustParseAddrPort("10.0.0.2:50000"), join.Policy{Strict: true}
	for name, c := range map[string]struct {
		client resident
		sender join.Sender
		want   bool
	}{
		"a queue":                             {want: true},
		"a queue, strictly":                   {sender: join.Sender{Policy: strict}},
		"another node's collector":            {sender: join.Sender{Address: far, Relayed: true}, want: true},
		"another node's collector, strictly":  {sender: join.Sender{Address: far, Relayed: true, Policy: strict}},
		"a trusted connection":                {sender: join.Sender{Address: far, Trusted: true, Policy: strict}, want: true},
		"another node's application":          {sender: join.Sender{Address: far}},
		"root's application":                  {user(0), join.Sender{Address: clientAt}, false},
		"root's collector":                    {user(0), join.Sender{Address: clientAt, Relayed: true}, true},
		"a collector of our own user":         {user(7), join.Sender{Address: clientAt, Relayed: true, Policy: join.Policy{Self: 7}}, true},
		"a user who says it is a collector":   {user(1000), join.Sender{Address: clientAt, Relayed: true}, false},
		"a container that says so, as root":   {boxed(podA, "a", 7, 70), join.Sender{Address: clientAt, Relayed: true}, false},
		"an unwatched user who says the same": {sender: join.Sender{Address: far, Relayed: true, Owner: &join.Owner{User: 1000}}},
	} {
		assert.Equal(t, c.want, c.sender.MayBringVerdicts(neighbours(user(0), c.client)), name)
	}
}
