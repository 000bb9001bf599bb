//go:build guest

package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/replay/flight"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// The client is recorded, and neither the server, which is this process, nor a client while it is no target.
func flightRecorder(t *testing.T) {
	answer := strings.Repeat("0123456789", 10_000) + "and that is all"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(answer))) // or chunks would cut it up
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	gate := filepath.Join(t.TempDir(), "gate")
	client := harness.Background(t, []string{role + "=client"}, os.Args[0], gate, server.URL+"/the/very/path")
	former := harness.Background(t, []string{role + "=client"}, os.Args[0], gate, server.URL+"/the/other/path")
	require.NoError(t, errors.Join(client.AwaitOutput("ready"), former.AwaitOutput("ready")))
	pids := []uint32{uint32(client.Process.Pid), uint32(former.Process.Pid)}
	probes, err := probe.Open(probe.Options{Targets: probe.Targets{PIDs: pids}, BufferBytes: 1 << 20})
	require.NoError(t, err)
	defer probes.Close()

	var file []byte
	recorder, err := flight.Start(flight.Options{
		PIDs: pids, Window: time.Minute, MaxBytes: 1 << 20,
		Targets: &flight.Targets{Probes: probes, Includes: func(uint32) bool { return false }},
		Warn:    func(err error) { t.Log(err) }, Deliver: func(s *flight.Saved) error { file = s.Data; return nil },
	})
	require.NoError(t, err)
	defer func() { assert.NoError(t, recorder.Close()) }()
	require.NoError(t, probes.Unwatch(pids[1:]))
	open(t, gate)
	require.NoError(t, former.AwaitOutput("got "))
	require.NoError(t, probes.Adopt(pids[1:]))
	_, err = recorder.Save(pids[1])
	require.NoError(t, err)
	empty, err := recording.Read(bytes.NewReader(file))
	require.NoError(t, err)
	assert.Empty(t, empty.Conversations)

	require.NoError(t, client.AwaitOutput(fmt.Sprint("got ", len(answer))))
	_, err = recorder.Save(uint32(client.Process.Pid))
	require.NoError(t, err)
	saved, err := recording.Read(bytes.NewReader(file))
	require.NoError(t, err)
	kept := map[recording.Op]string{}
	for _, conversation := range saved.Conversations {
		for _, event := range conversation.Events {
			kept[event.Op] += string(event.Data)
		}
	}
	assert.Contains(t, kept[recording.Sent], "GET /the/very/path HTTP/1.1")
	assert.Equal(t, 1, strings.Count(kept[recording.Received], answer), "the answer is kept whole, and once: %d bytes, %.300q", len(kept[recording.Received]), kept[recording.Received])
	assert.Empty(t, saved.End.Incomplete)
}

// client waits for a file, fetches a page, and stays.
func client(gate, url string) error {
	awaitGate(gate)
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	n, err := io.Copy(io.Discard, response.Body)
	fmt.Println("got", n)
	time.Sleep(time.Hour)
	return err
}
