package replay

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withHabit(t *testing.T, habit string) *shop {
	s := newShop(t, "node") // which needs no database
	s.command = []string{s.tool(python), testdata("habits.py"), habit}
	return s
}

func TestAWindowReplaysAServiceThat(t *testing.T) {
	for _, habit := range []string{"calls-itself", "resolves", "makes-pairs", "has-no-backlog"} {
		t.Run(habit, func(t *testing.T) {
			s := withHabit(t, habit)
			s.start("max_size_mib: 1")
			lines := s.visit("") + s.visit("")
			assert.Equal(t, 1, strings.Count(s.save(), "\n"))
			s.prints(lines)
		})
	}
}

func TestAConnectionThatWasLongIdleIsNoNewOne(t *testing.T) {
	s := withHabit(t, "none")
	s.start("window: 4s")
	s.visit("")
	time.Sleep(16 * time.Second) // by when the recorder has forgotten it
	line := s.visit("")
	s.save()
	s.prints(line)
}

func TestARetryGetsNoOtherTracesAnswer(t *testing.T) {
	s := withHabit(t, "retries")
	s.start("")
	s.visit("")
	s.visit("")
	s.save()
	got := s.replay("--trace", traceOfVisit(1), "--delay", "peer=*:"+port(s.env[1])+",by=20s")
	assert.Equal(t, 125, got.Status, got)
	assert.Empty(t, got.Stdout)
}

func TestAServiceThatNeverAnswersDiverges(t *testing.T) {
	s := withHabit(t, "none")
	s.start("")
	s.visit("")
	s.save()
	got := s.replay("--", python, "-c", "import socket, time; s = socket.create_server(('', "+port(s.address)+")); time.sleep(1e6)")
	assert.Equal(t, 125, got.Status, got)
	assert.Contains(t, got.Stderr, "1 clients still wait")
}

func TestAnOmittedPortIsOmittedWhicheverEndItIs(t *testing.T) {
	s := withHabit(t, "has-no-backlog")
	s.run(s.command...)
	s.watch("omit_ports: [" + port(s.address) + ", " + port(s.env[1]) + "], pids: [" + strconv.Itoa(s.service.Process.Pid) + "]")
	s.visit("?secret")
	s.save()
	require.FileExists(t, s.recording)
	assert.Empty(t, s.saved().Conversations)
}
