package fleet

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/servers"
)

// The demo checks each step of its story itself.
func TestTheDemosIncidentIsReplayedFromBothStores(t *testing.T) {
	harness.Need(t, harness.Path("bin", "incident"), servers.ClickHouseCommand("", "")[0])
	assert.Contains(t, output(t, harness.Path("bin", "incident")), "== The fix")
}

type bearer struct{}

func (bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer sesame")
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheAPIReplaysOnlyWhatItsConfigAllows(t *testing.T) {
	harness.Need(t)
	dir, api, file := t.TempDir(), harness.FreeAddress(), filepath.Join(t.TempDir(), "run.rec")
	data, secret := "/tmp/"+filepath.Base(filepath.Dir(dir))+".data", harness.File(t, "secret", "of the recording's")
	require.NoError(t, os.WriteFile(data, []byte("recorded\n"), 0o644))
	output(t, "env", "-i", "ALLOWED=yes", "LD_LIBRARY_PATH=/forged", harness.Underspan(), "record", "--out", file, "--", "/bin/cat", data, secret)
	require.NoError(t, errors.Join(os.Remove(data), os.Remove(secret)))
	id := strings.Fields(output(t, harness.Underspan(), "recordings", "--store", dir, "--add", file))[0]
	assert.Equal(t, "recorded\nof the recording's", output(t, harness.Underspan(), "replay", id, "--store", dir))

	config := fmt.Sprintf(`
extensions:
  store: {directory: %q}
  bearertokenauth: {token: sesame}
  api: {endpoint: %q, AUTH}
  replay:
    programs:
      show: {command: [/bin/sh, -c, 'id -u; echo $$ALLOWED $$LD_LIBRARY_PATH; cat %s; test -e %s'], recorded_env: [ALLOWED], recorded_files: [%[3]q]}
      spin: {command: [/bin/sh, -c, 'echo spinning; while :; do :; done']}
receivers: {nop: {}}
exporters: {nop: {}}
service: {extensions: [store, bearertokenauth, api, replay], pipelines: {traces: {receivers: [nop], exporters: [nop]}}}`, dir, api, data, secret)
	_, err := harness.StartCollector(strings.Replace(config, ", AUTH", "", 1), harness.Underspan())
	require.ErrorContains(t, err, "the API needs 'auth'")
	harness.Collector(t, strings.Replace(config, "AUTH", "auth: {authenticator: bearertokenauth}", 1))
	ctx, authenticated := t.Context(), &http.Client{Transport: bearer{}}
	listed, err := underspanv1connect.NewRecordingServiceClient(authenticated, "http://"+api).ListRecordings(ctx, &pb.ListRecordingsRequest{})
	require.NoError(t, err)
	require.Equal(t, id, listed.Recordings[0].Id)

	c := underspanv1connect.NewReplayServiceClient(authenticated, "http://"+api)
	follow := func(program string, faults ...string) (string, *connect.ServerStreamForClient[pb.FollowReplayResponse]) {
		started, err := c.StartReplay(ctx, &pb.StartReplayRequest{RecordingId: id, Program: program, Faults: faults})
		require.NoError(t, err)
		stream, err := c.FollowReplay(ctx, &pb.FollowReplayRequest{Id: started.Replay.Id})
		require.NoError(t, err)
		return started.Replay.Id, stream
	}
	finish := func(_ string, stream *connect.ServerStreamForClient[pb.FollowReplayResponse]) (text string) {
		for stream.Receive() {
			text += string(stream.Msg().Output)
			if stream.Msg().Replay != nil {
				text += fmt.Sprint(stream.Msg().Replay.State, " ", stream.Msg().Replay.ExitStatusAfter, stream.Msg().Replay.Problem)
			}
		}
		require.NoError(t, stream.Err())
		return text
	}
	assert.Equal(t, "65534\nyes\nrecorded\nfinished 1", finish(follow("show")))
	assert.Contains(t, finish(follow("show", "fail syscall=open,path="+data+",errno=EIO")), "Input/output error")

	spinning, stream := follow("spin")
	require.True(t, stream.Receive())
	for code, request := range map[connect.Code]*pb.StartReplayRequest{
		connect.CodeResourceExhausted: {RecordingId: id, Program: "show"}, connect.CodePermissionDenied: {RecordingId: id, Program: "/bin/sh"},
		connect.CodeInvalidArgument: {RecordingId: id, Program: "show", Faults: []string{"explode"}},
	} {
		_, err := c.StartReplay(ctx, request)
		assert.Equal(t, code, connect.CodeOf(err), err)
	}
	_, err = c.CancelReplay(ctx, &pb.CancelReplayRequest{Id: spinning})
	require.NoError(t, err)
	assert.Equal(t, "cancelled 0", finish("", stream))
	all, err := c.ListReplays(ctx, &pb.ListReplaysRequest{})
	require.NoError(t, err)
	assert.Equal(t, []any{3, spinning, []string{"show", "spin"}}, []any{len(all.Replays), all.Replays[0].Id, all.Programs})

	_, err = c.StartReplay(ctx, &pb.StartReplayRequest{RecordingId: "0", Program: "show"})
	assert.Equal(t, connect.CodeNotFound, connect.CodeOf(err))
	_, err = underspanv1connect.NewReplayServiceClient(http.DefaultClient, "http://"+api).ListReplays(ctx, &pb.ListReplaysRequest{})
	assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(err))
}
