package harness

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
)

// Container wraps a command so that it runs under runc, as pid 1, with its own cgroup and host name but this
// machine's files and network. The bundle is written to dir. The container inherits OTEL_EXPORTER_OTLP_ENDPOINT
// from the wrapper's environment.
func Container(dir string, env []string, command ...string) (wrapped []string, id string, err error) {
	id = NewContainerID()
	type object = map[string]any
	mounts := []object{
		{"destination": "/proc", "type": "proc", "source": "proc"},
		{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
	}
	// The repository and its tools may lie anywhere, so every top-level directory is mounted.
	top, err := os.ReadDir("/")
	if err != nil {
		return nil, "", err
	}
	for _, entry := range top {
		path := "/" + entry.Name()
		if info, err := os.Stat(path); err == nil && info.IsDir() && path != "/proc" && path != "/dev" && path != "/sys" && path != "/run" {
			mounts = append(mounts, object{"destination": path, "source": path, "options": []string{"rbind", "rprivate"}})
		}
	}
	spec, err := json.Marshal(object{
		"ociVersion": "1.0.2",
		"hostname":   id[:12],
		"root":       object{"path": "rootfs"},
		"mounts":     mounts,
		"process": object{
			"cwd": "/", "args": command, "user": object{"uid": os.Getuid(), "gid": os.Getgid()},
			"env": append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", "OTEL_EXPORTER_OTLP_ENDPOINT=@ENDPOINT@"}, env...),
		},
		"linux": object{
			"cgroupsPath": "underspan-" + id,
			"namespaces":  []object{{"type": "pid"}, {"type": "mount"}, {"type": "uts"}, {"type": "ipc"}},
		},
	})
	if err != nil {
		return nil, "", err
	}
	if err := os.MkdirAll(filepath.Join(dir, "rootfs"), 0o755); err != nil {
		return nil, "", err
	}
	// The collector's address may be known only once the command runs.
	script := `cd "$0" && sed "s|@ENDPOINT@|$OTEL_EXPORTER_OTLP_ENDPOINT|" spec.json >config.json && exec runc --root state run "$1"`
	return []string{"sh", "-c", script, dir, id}, id, os.WriteFile(filepath.Join(dir, "spec.json"), spec, 0o644)
}

// NewContainerID returns a random id of the form that container runtimes use.
func NewContainerID() string {
	var random [32]byte
	_, _ = rand.Read(random[:]) // never fails
	return hex.EncodeToString(random[:])
}
