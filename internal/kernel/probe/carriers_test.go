package probe

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
)

// modernJDKs lists the homes of the installed JDKs that have virtual threads.
func modernJDKs(t *testing.T) (homes []string) {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/jvm/*")
	unpacked, _ := filepath.Glob("../../../.tools/newer/*/usr/lib/jvm/*")
	modern := regexp.MustCompile(`JAVA_VERSION="(2[1-9]|[3-9]\d)`)
	for _, home := range append(append(installed, unpacked...), cmp.Or(os.Getenv("JAVA21_HOME"), os.DevNull)) {
		if release, _ := os.ReadFile(filepath.Join(home, "release")); modern.Match(release) {
			homes = append(homes, home)
		}
	}
	if len(homes) == 0 {
		t.Skip("this test needs JDK 21 or later")
	}
	return homes
}

func TestEachSendOfAVirtualThreadFallsInItsVisit(t *testing.T) {
	needProbes(t)
	for _, home := range modernJDKs(t) {
		for name, c := range map[string]struct {
			command   []string
			isAdopted bool
		}{
			"G1":               {command: []string{home + "/bin/java", "-XX:+UseG1GC"}},
			"generational ZGC": {command: []string{home + "/bin/java", "-XX:+UseZGC", "-XX:+IgnoreUnrecognizedVMOptions", "-XX:+ZGenerational"}},
			"started earlier in a PID namespace": {
				command: []string{"unshare", "--pid", "--kill-child", "--mount-proc", home + "/bin/java", "-XX:+UseSerialGC"}, isAdopted: true,
			},
		} {
			t.Run(filepath.Base(home)+"/"+name, func(t *testing.T) { followCarriers(t, c.command, c.isAdopted) })
		}
	}
}

func followCarriers(t *testing.T, command []string, isAdopted bool) {
	var p *Probes
	watch := func() {
		p = open(t)
		require.NoError(t, p.Detach(Syscalls))
	}
	if !isAdopted {
		watch()
	}
	java := exec.Command(command[0], append(command[1:], "-Xmx128m", "-Xlog:disable", "-XX:TieredStopAtLevel=1", "testdata/Carriers.java")...)
	orders, err := java.StdinPipe()
	require.NoError(t, err)
	output, err := java.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, java.Start())
	defer func() { assert.NoError(t, cmp.Or(orders.Close(), java.Wait())) }()
	answers := bufio.NewReader(output)
	run := func(order string) (first, last record.Goroutine) {
		_, err := fmt.Fprintln(orders, order)
		require.NoError(t, err)
		_, err = fmt.Fscanln(answers, &first, &last)
		require.NoError(t, err)
		return first, last
	}
	run("send")
	if isAdopted {
		watch()
		run("send")
	}
	time.Sleep(300 * time.Millisecond) // for the answer about the JVM
	drainAll(t, p)

	first, last := run("send")
	computer, _ := run("compute")
	mounted, sends, stays := map[record.TID]record.Goroutine{}, 0, 0
	for _, r := range drainAll(t, p) {
		switch s := (record.Sighting{Record: r}); r.Type() {
		case record.TypeTask:
			assert.False(t, record.Task{Record: r}.IsGo())
		case record.TypeTransfer:
			assert.EqualValues(t, record.Transfer{Record: r}.Bytes(), mounted[r.TID()])
			sends++
		case record.TypeGoroutine:
			id := s.Goroutine()
			assert.True(t, id >= first && id <= last || id == computer, "%d is no virtual thread of %d to %d", id, first, computer)
			if s.Event() == record.Arrived {
				assert.Zero(t, mounted[r.TID()])
				mounted[r.TID()] = id
				continue
			}
			assert.Equal(t, mounted[r.TID()], id)
			if s.Event() == record.Left {
				delete(mounted, r.TID())
			} else if id == computer {
				stays++
			}
		default:
		}
	}
	assert.Equal(t, 100, sends)
	assert.Positive(t, stays)
	assert.Empty(t, mounted)
}
