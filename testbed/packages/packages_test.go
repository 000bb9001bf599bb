package packages

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

func TestPackages(t *testing.T) {
	harness.Need(t, machine.Tenant(), harness.Path(".tools", "bin", "nfpm"), "/usr/bin/dpkg", "/usr/bin/rpm", systemd)
	dist, version := t.TempDir(), strings.TrimSpace(machine.Run(t, nil, "make", "-s", "--no-print-directory", "-C", harness.Path(), "version"))
	pack := []string{"make", "-C", harness.Path(), "packages", "FLAVOUR=core", "BINARY=" + harness.Underspan(), "DIST=" + dist}
	machine.Run(t, nil, pack...)
	assert.Equal(t, 3, strings.Count(machine.Run(t, []string{"LC_ALL=C"}, "env", "-C", dist, "sha256sum", "--check", "checksums.txt"), ": OK"))
	file := filepath.Join(dist, "underspan-core_"+version+"_linux_"+runtime.GOARCH)

	t.Run("a binary of another architecture is refused", func(t *testing.T) {
		_, err := machine.Try(nil, append(pack, "ARCH="+map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH])...)
		require.ErrorContains(t, err, "was not built with GOARCH=")
	})
	t.Run("the version is the same everywhere", func(t *testing.T) {
		assert.Contains(t, machine.Run(t, nil, harness.Underspan(), "--version"), version)
		for path, want := range map[string]string{
			"distro/helm/underspan/Chart.yaml": "\nversion: @\nappVersion: @\n", "distro/helm/upstream-values.yaml": `tag: "@"`, "distro/compose/compose.yaml": "underspan:@\n",
		} {
			text, err := os.ReadFile(harness.Path(path))
			require.NoError(t, err)
			assert.Contains(t, string(text), strings.ReplaceAll(want, "@", version))
		}
	})
	t.Run("archive", func(t *testing.T) {
		dir := t.TempDir()
		machine.Run(t, nil, "tar", "-xf", file+".tar.gz", "-C", dir)
		binary, err := elf.Open(filepath.Join(dir, "underspan"))
		require.NoError(t, err)
		defer binary.Close()
		for _, segment := range binary.Progs {
			assert.NotEqual(t, elf.PT_INTERP, segment.Type, "it is not static")
		}
		runMainJob(t, filepath.Join(dir, "underspan"), filepath.Join(dir, "config.yaml"))

		// Without the bash-completion package, its one function that the script needs is ours to give.
		assert.Equal(t, "doctor\n", machine.Run(t, []string{"PATH=" + dir + ":" + os.Getenv("PATH")}, "bash", "-c", `
			_get_comp_words_by_ref() { words=(underspan doc) cword=1 cur=doc prev=underspan; }
			compopt() { :; }
			. "$0" && __start_underspan && echo "${COMPREPLY[@]}"`, filepath.Join(dir, "completions", "underspan.bash")))
	})
	t.Run("deb", func(t *testing.T) {
		testService(t, file+".deb", manager{install: "dpkg --force-confold -i", remove: "dpkg --purge"})
	})
	t.Run("rpm", func(t *testing.T) {
		// Debian's rpm knows of nothing that is installed.
		testService(t, file+".rpm", manager{install: "rpm -U --nodeps --replacepkgs", remove: "rpm -e"})
	})
}

func TestABuildFromACloneRunsTheMainJob(t *testing.T) {
	harness.Need(t, machine.Tenant())
	clone := filepath.Join(t.TempDir(), "underspan")
	machine.Run(t, nil, "git", "clone", "--quiet", "--depth=1", "file://"+harness.Path(), clone)
	// With a cold cache, this takes longer than the harness waits.
	out, err := exec.Command("make", "-C", clone, "build-core").CombinedOutput()
	require.NoError(t, err, "%s", out)
	collector, config := place(t, filepath.Join(clone, "bin", "underspan-core")), place(t, filepath.Join(clone, "distro", "packages", "config.yaml"))
	require.NoError(t, os.RemoveAll(clone))
	runMainJob(t, collector, config)
}
