package kube

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// scene is a node whose /proc is a directory, and whose clock moves only by rounds.
type scene struct {
	*Node
	t       testing.TB
	now     time.Time
	watched map[uint32]bool
}

func newScene(t testing.TB) *scene {
	shop, err := NewSelector("shop", map[string]string{"app": "web"}, "!canary")
	require.NoError(t, err)
	s := &scene{t: t, now: time.Now(), watched: map[uint32]bool{}}
	mark := func(watched bool) func([]uint32) error {
		return func(pids []uint32) error {
			for _, pid := range pids {
				s.watched[pid] = watched
			}
			return nil
		}
	}
	s.Node = newNode(Options{Name: "here", Selectors: []Selector{shop}, Adopt: mark(true), Remove: mark(false)}, t.TempDir())
	return s
}

func (s *scene) dir(pid uint32) string {
	return filepath.Join(s.processes.proc, strconv.Itoa(int(pid)))
}

func (s *scene) run(pid uint32, cgroup string) {
	require.NoError(s.t, os.MkdirAll(s.dir(pid), 0o700))
	require.NoError(s.t, os.WriteFile(filepath.Join(s.dir(pid), "cgroup"), []byte("0::"+cgroup+"\n"), 0o600))
}

func (s *scene) exit(pid uint32) {
	require.NoError(s.t, os.RemoveAll(s.dir(pid)))
	delete(s.watched, pid)
}

func (s *scene) rounds(n int) {
	for range n {
		s.now = s.now.Add(roundInterval)
		require.NoError(s.t, s.round(s.now))
	}
}

func (s *scene) put(object *unstructured.Unstructured) {
	require.NoError(s.t, store{s.Node}.Update(object))
}

func (s *scene) podAt(pid uint32, at time.Time) string { return s.LocationOf(pid, "", at, at).Pod }

func in(uid string) string { return "/kubepods/pod" + uid + "/" + id }

func object(uid, namespace, name string, labels ...string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"uid": uid, "namespace": namespace, "name": name},
		"status":   map[string]any{"phase": "Running"},
	}}
	set := map[string]string{}
	for i := 0; i < len(labels); i += 2 {
		set[labels[i]] = labels[i+1]
	}
	o.SetLabels(set)
	return o
}

func TestTargetsAreThoseOfTheSelectedPodsWhateverHappens(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), newScene(t)
	uidOf := func(pod int) string { return fmt.Sprintf("%08d%s", pod, uid[8:]) }
	podOf, pods, selected := map[uint32]int{}, map[int]*unstructured.Unstructured{}, map[int]bool{}
	for step := range 1500 {
		pid, pod := uint32(1+random.IntN(20)), random.IntN(5)
		switch _, runs := podOf[pid]; random.IntN(6) {
		case 0, 1, 2:
			if runs {
				s.exit(pid)
				delete(podOf, pid)
			} else {
				s.run(pid, in(uidOf(pod)))
				podOf[pid] = pod
			}
		case 3, 4:
			namespace, app, other := []string{"shop", "shop", "bank"}[random.IntN(3)], []string{"web", "web", "db"}[random.IntN(3)], []string{"a", "a", "canary"}[random.IntN(3)]
			pods[pod], selected[pod] = object(uidOf(pod), namespace, "p", "app", app, other, "1"), namespace == "shop" && app == "web" && other != "canary"
			s.put(pods[pod])
		default:
			gone, list := pods[pod], []any{}
			delete(pods, pod)
			delete(selected, pod)
			for _, each := range pods {
				list = append(list, each)
			}
			if gone != nil && step%2 == 0 {
				require.NoError(t, store{s.Node}.Delete(gone))
			} else { // the deletion was missed
				require.NoError(t, store{s.Node}.Replace(list, ""))
			}
		}
		_ = s.round(s.now) // it may say that it sees no process
		for pid, pod := range podOf {
			require.Equal(t, selected[pod], s.watched[pid], "pid %d at step %d", pid, step)
		}
	}
}

func TestAProcessThatIsMovedIntoAPodIsFound(t *testing.T) {
	s := newScene(t)
	s.put(object(uid, "shop", "web-1", "app", "web"))
	s.run(7, "/system.slice/containerd.service")
	s.rounds(1)
	assert.False(t, s.Selects(7))
	s.run(7, in(uid))
	assert.True(t, s.Selects(7), "before a round")
	s.rounds(1)
	assert.True(t, s.watched[7])
}

func TestAPidThatWasUsedAgainUnseenIsNotAdopted(t *testing.T) {
	s := newScene(t)
	s.run(7, in(uid))
	s.rounds(20)
	s.run(7, "/user.slice")
	s.put(object(uid, "shop", "web-1", "app", "web"))
	s.rounds(1)
	assert.Empty(t, s.watched)
}

func TestAnAdoptionThatFailsIsTriedAgain(t *testing.T) {
	s := newScene(t)
	s.put(object(uid, "shop", "web-1", "app", "web"))
	s.run(7, in(uid))
	adopt := s.options.Adopt
	s.options.Adopt = func([]uint32) error { return os.ErrClosed }
	require.ErrorIs(t, s.round(s.now), os.ErrClosed)
	s.options.Adopt = adopt
	s.rounds(1)
	assert.True(t, s.watched[7])
}

func TestAPodCannotPassForAnother(t *testing.T) {
	s := newScene(t)
	impostor := object(otherUID, "bank", "impostor")
	impostor.SetAnnotations(map[string]string{"kubernetes.io/config.mirror": uid})
	s.put(object(uid, "shop", "web-1", "app", "web"))
	s.put(impostor)
	s.run(7, in(otherUID)+in(uid))
	s.run(8, in(uid))
	s.rounds(1)
	assert.Equal(t, map[uint32]bool{8: true}, s.watched)
	assert.Equal(t, "impostor", s.podAt(7, s.now))
	assert.Equal(t, "web-1", s.podAt(8, s.now))
}

func TestLocationOf(t *testing.T) {
	s := newScene(t)
	mirror := object(otherUID, "kube-system", "etcd")
	mirror.SetAnnotations(map[string]string{"kubernetes.io/config.mirror": static})
	web := object(uid, "shop", "web-1")
	web.Object["status"] = map[string]any{
		"podIPs":            []any{map[string]any{"ip": "192.0.2.7"}},
		"containerStatuses": []any{map[string]any{"name": "server", "containerID": "containerd://" + id}},
	}
	s.put(mirror)
	s.put(web)
	s.run(7, in(uid))
	s.rounds(2)
	first, want := s.now, Location{"shop", "web-1", "server", id}
	assert.Equal(t, want, s.LocationOf(7, "", first, first))
	assert.Equal(t, want, s.LocationOf(99, id, first, first), "it was too brief for any round")
	assert.True(t, s.HasAddress(netip.MustParseAddr("192.0.2.7")))

	s.exit(7)
	require.NoError(t, store{s.Node}.Delete(web))
	s.rounds(4)
	assert.False(t, s.HasAddress(netip.MustParseAddr("192.0.2.7")))
	s.run(7, "/kubepods/pod"+static)
	assert.Equal(t, "etcd", s.podAt(7, s.now.Add(time.Millisecond)), "it is newer than the last round")
	s.rounds(2)
	assert.Equal(t, "web-1", s.podAt(7, first), "both the process and the pod have gone")
	assert.Equal(t, "etcd", s.podAt(7, s.now))
	assert.Zero(t, s.LocationOf(7, "", first, s.now), "either had the pid")

	s.rounds(int(retention/roundInterval) + maxRereadRounds)
	assert.Empty(t, s.podAt(7, first))
	assert.Empty(t, s.processes.departed)
}

func TestDeletedPodsAreBounded(t *testing.T) {
	s := newScene(t)
	for i := range 2 * maxDeleted {
		o := object(strconv.Itoa(i), "a", "b")
		s.pods.put(o)
		s.pods.remove(o.GetUID(), s.now)
	}
	s.put(object(uid, "a", "lives"))
	assert.Len(t, s.pods.entries, maxDeleted+1)
	s.pods.index(s.now.Add(2 * retention))
	assert.Len(t, s.pods.entries, 1)
}

func TestPodsWithNoProcessInSightAreReported(t *testing.T) {
	s := newScene(t)
	s.put(object(uid, "a", "b"))
	s.put(object(otherUID, "a", "c"))
	s.run(uint32(os.Getpid()), "/")
	s.rounds(maxRoundsUnseen - 1)
	require.ErrorContains(t, s.round(s.now), "set hostPID")
	s.run(uint32(os.Getpid())+1, in(uid))
	s.rounds(1)
}

// With no cgroup namespace, as is usual with cgroup v1, the Collector can tell its own pod.
func TestTheCollectorsOwnPodIsNoProofOfSight(t *testing.T) {
	s, self := newScene(t), uint32(os.Getpid())
	s.put(object(uid, "watch", "agent"))
	s.put(object(otherUID, "a", "c"))
	s.run(self, in(uid))
	s.run(self+1, in(uid))
	s.rounds(maxRoundsUnseen - 1)
	require.ErrorContains(t, s.round(s.now), "set hostPID")
	s.run(self+2, in(otherUID))
	s.rounds(1)
}

func TestAPodThatHasEndedHasNoAddress(t *testing.T) {
	for phase, has := range map[string]bool{"Pending": true, "Running": true, "Succeeded": false, "Failed": false} {
		s, job := newScene(t), object(uid, "batch", "job")
		job.Object["status"] = map[string]any{"phase": phase, "podIPs": []any{map[string]any{"ip": "192.0.2.7"}}}
		s.put(job)
		assert.Equal(t, has, s.HasAddress(netip.MustParseAddr("192.0.2.7")), phase)
	}
}

func TestMissingCredentialsAreReported(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for kubeconfig, want := range map[string]string{"": "set 'kubernetes.kubeconfig'", filepath.Join(t.TempDir(), "absent"): "absent"} {
		_, err := newNode(Options{Kubeconfig: kubeconfig}, "").connect()
		assert.ErrorContains(t, err, want)
	}
}

// BenchmarkRound is of a settled node with 110 pods and 1,100 processes, in files and not in the kernel's /proc.
func BenchmarkRound(b *testing.B) {
	s := newScene(b)
	for pid := range uint32(1100) {
		pod := fmt.Sprintf("%08d%s", pid/10, uid[8:])
		s.put(object(pod, "shop", pod, "app", "web"))
		s.run(pid+1, in(pod))
	}
	s.rounds(2 * maxRereadRounds)
	for b.Loop() {
		s.rounds(1)
	}
}
