package pipelineconverter

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyFileExportersThatGetRecordingsAreProtected(t *testing.T) {
	for receiver, want := range map[string]bool{
		"ebpf": false, "ebpf/recorder": true, "otlp": false, "kafka": false, "kafka/named": true, "kafka/pattern": true,
	} {
		conf := parse(t, `
receivers:
  {ebpf: , ebpf/recorder: {recorder: {pids: [1]}}, kafka: {logs: {topics: [kernel.tcp, kernel]}},
   kafka/named: {logs: {topics: [kernel.recordings]}}, kafka/pattern: {logs: {topics: ['^kernel\..*']}}}
exporters: {file: {path: a.jsonl}, file/metrics: {path: b.jsonl}}
service:
  pipelines:
    logs: {receivers: [`+receiver+`], exporters: [forward, count]}
    logs/next: {receivers: [forward], exporters: [file]}
    metrics: {receivers: [count, ebpf/recorder], exporters: [file/metrics]}`)
		_, err := convert(t, conf)
		require.NoError(t, err)
		assert.Equal(t, want, conf.IsSet("extensions"), receiver)
		if want {
			assert.Equal(t, "[map[path:a.jsonl]]", fmt.Sprint(conf.Get("extensions::sender/recordings::private_files")))
		}
	}
}

func TestRotatedAndGroupedRecordingsMoveOnlyOutOfAnOpenDirectory(t *testing.T) {
	open, closed := t.TempDir(), t.TempDir()
	require.NoError(t, os.Chmod(open, 0o755))
	require.NoError(t, os.Chmod(closed, 0o700))
	for keys, want := range map[string]string{
		"rotation: , path: " + closed + "/a.jsonl":                     closed + "/a.jsonl",
		"rotation: , path: " + open + "/a.jsonl":                       open + "/underspan-recordings/a.jsonl",
		"group_by: {enabled: true}, path: " + closed + "/*/a.jsonl":    closed + "/*/a.jsonl",
		"group_by: {enabled: true}, path: " + open + "/by-*/a.jsonl":   open + "/underspan-recordings/by-*/a.jsonl",
		"group_by: {enabled: false}, path: " + open + "/plain-a.jsonl": open + "/plain-a.jsonl",
	} {
		conf := parse(t, `
receivers: {ebpf: {recorder: {pids: [1]}}}
exporters: {file: {`+keys+`}}
service: {pipelines: {logs: {receivers: [ebpf], exporters: [file]}}}`)
		_, err := convert(t, conf)
		require.NoError(t, err)
		assert.Equal(t, want, conf.Get("exporters::file::path"), keys)
	}
}
