package live

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/internal/kernel/liveprobe"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func histogramOf(p *pb.LiveProbe) liveprobe.Histogram {
	h := liveprobe.Histogram{Count: p.Count, P50: p.P50Ns, P90: p.P90Ns, P99: p.P99Ns, P999: p.P999Ns, P9999: p.P9999Ns, Max: p.MaxNs}
	for _, b := range p.Buckets {
		h.Buckets = append(h.Buckets, liveprobe.Bucket{From: b.FromNs, To: b.ToNs, Count: b.Count})
	}
	return h
}

func TestFromTheConfigurationAndTheAPI(t *testing.T) {
	s, idle, outsider := start(t, native(t), "work"), start(t, native(t), "work"), start(t, native(t), "work")
	trusted, open, ctx := harness.FreeAddress(), harness.FreeAddress(), t.Context()
	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  ebpf:
    targets: {pids: [%d, %d]}
    overhead_budget: 100%%
    control: {directory: %q}
    live_probes:
      - {probe: "uprobe:work", executable: native, budget: 100%%, args: [_, str]}
processors: {causal: {}}
exporters: {nop: {}}
extensions:
  api: {endpoint: %q, allow_control: true}
  api/open: {endpoint: %q}
service:
  extensions: [api, api/open]
  pipelines:
    traces: {receivers: [ebpf], processors: [causal], exporters: [nop]}`, s.pid, idle.pid, t.TempDir(), trusted, open))
	client := underspanv1connect.NewLiveProbeServiceClient(http.DefaultClient, "http://"+trusted)
	stranger := underspanv1connect.NewLiveProbeServiceClient(http.DefaultClient, "http://"+open)
	list := func(c underspanv1connect.LiveProbeServiceClient, id string) []*pb.LiveProbe {
		response, err := c.ListLiveProbes(ctx, &pb.ListLiveProbesRequest{Id: id})
		require.NoError(t, err)
		return response.Probes
	}
	request := func(pid int, spec string) *pb.StartLiveProbeRequest {
		return &pb.StartLiveProbeRequest{Pid: uint32(pid), Probe: spec, Budget: 1, Duration: durationpb.New(time.Hour)}
	}
	require.NoError(t, collector.Await(func() bool { return len(list(client, "")) >= 2 }))
	configured := map[int]string{}
	for _, p := range list(client, "") {
		configured[int(p.Pid)] = p.Id
	}

	for want, refused := range map[connect.Code]*pb.StartLiveProbeRequest{
		connect.CodePermissionDenied:   request(outsider.pid, "uprobe:work"),
		connect.CodeInvalidArgument:    request(s.pid, "work"),
		connect.CodeFailedPrecondition: request(s.pid, "uprobe:absent"),
	} {
		_, err := client.StartLiveProbe(ctx, refused)
		assert.Equal(t, want, connect.CodeOf(err), err)
	}
	_, err := stranger.StartLiveProbe(ctx, request(s.pid, "uprobe:work"))
	assert.ErrorContains(t, err, "allow_control")
	_, err = stranger.StopLiveProbe(ctx, &pb.StopLiveProbeRequest{Id: configured[s.pid]})
	assert.ErrorContains(t, err, "allow_control")
	_, err = client.ListProbePoints(ctx, &pb.ListProbePointsRequest{Pid: uint32(outsider.pid)})
	assert.ErrorContains(t, err, "not among the receiver's targets")
	points, err := client.ListProbePoints(ctx, &pb.ListProbePointsRequest{Pid: uint32(s.pid), Pattern: "usdt:shop:"})
	require.NoError(t, err)
	assert.Len(t, points.Specs, 3)

	started, err := client.StartLiveProbe(ctx, request(s.pid, "uprobe:libspin.so:spin"))
	require.NoError(t, err)
	s.open()
	require.NoError(t, s.Wait())
	stopped, err := client.StopLiveProbe(ctx, &pb.StopLiveProbeRequest{Id: started.Probe.Id})
	require.NoError(t, err)
	assert.NotEmpty(t, stopped.Probe.Ended)
	s.agrees(histogramOf(stopped.Probe))
	require.NoError(t, collector.Await(func() bool { return list(client, configured[s.pid])[0].Ended == string(liveprobe.Exited) }))
	ended := list(client, configured[s.pid])[0]
	s.agrees(histogramOf(ended))
	assert.Equal(t, []string{"_", "user=ann password=[redacted]"}, ended.Slowest[0].Args)
	assert.Empty(t, list(stranger, ended.Id)[0].Slowest)
	assert.Len(t, list(client, ""), 3, "the outsider runs the same executable, and is left alone")

	_, err = underspanv1connect.NewProbeServiceClient(http.DefaultClient, "http://"+trusted).SetProbes(ctx, &pb.SetProbesRequest{Group: "all", Setting: "off"})
	require.NoError(t, err)
	assert.Equal(t, "the kill switch is thrown", list(client, configured[idle.pid])[0].Why)
	_, err = client.StartLiveProbe(ctx, request(idle.pid, "uprobe:work"))
	assert.ErrorContains(t, err, "the kill switch is thrown")
	require.NoError(t, collector.Stop())
	assert.Contains(t, collector.Output(), "A live probe was detached")
	assert.NotContains(t, collector.Output(), "user=ann")
}
