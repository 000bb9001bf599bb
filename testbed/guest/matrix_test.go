//go:build guest

package guest

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/guest/inventory"
	"github.com/underspan/underspan/testbed/guest/machine"
	"github.com/underspan/underspan/testbed/internal/harness"
)

var inside = flag.String("inside", "", "run only the cases that match this `pattern` in the guests, as -run would")

// maxWalked is a quarter of the verifier's limit.
const maxWalked = 250_000

type kernel struct{ series, arch string }

var kernels = []kernel{{"5.10", "amd64"}, {"6.1", "amd64"}, {"6.12", "amd64"}, {"5.10", "arm64"}, {"6.1", "arm64"}, {"6.12", "arm64"}}

func (k kernel) String() string { return k.series + "-" + k.arch }

func (k kernel) path(file string) string { return harness.Path(".tools", "kernels", k.String(), file) }

// cannot reports whether a kernel is known to lack what a program or a group needs. On arm64,
// these two have no fentry.
func (k kernel) cannot(object, name string) bool {
	return k.arch == "arm64" && k.series != "6.12" &&
		(object == "flight" || name == "locks" || strings.HasPrefix(name, "on_contention"))
}

// boot returns what the guest printed. Its timeout allows for a host that is very busy.
func (k kernel) boot(t *testing.T, m machine.Machine, show io.Writer) string {
	m.Kernel, m.Arch = k.path("vmlinuz"), k.arch
	require.FileExists(t, m.Kernel, "make fetches it")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	var console strings.Builder
	err := m.Run(ctx, io.MultiWriter(&console, show))
	require.NoError(t, err, console.String())
	return console.String()
}

func TestLoading(t *testing.T) {
	for _, k := range kernels {
		if k.arch == "amd64" {
			t.Run(k.String(), func(t *testing.T) {
				t.Parallel()
				k.load(t)
			})
		}
	}
}

func TestMatrix(t *testing.T) {
	for _, k := range kernels {
		t.Run(k.String(), func(t *testing.T) {
			t.Run("load", func(t *testing.T) { publish(t, k, k.load(t, "features")) })
			if k.arch == "amd64" {
				t.Run("one", func(t *testing.T) { publish(t, k, k.run(t, "TestInside", 1)) })
				t.Run("two", func(t *testing.T) { publish(t, k, k.run(t, "TestInsideTwo", 2)) })
			}
			// So many CPUs are slow to emulate, so only the kernel that needs no fallback has them.
			if k == (kernel{"6.12", "amd64"}) {
				t.Run("sixteen", func(t *testing.T) { publish(t, k, k.run(t, "TestInsideSixteen", manyCPUs)) })
			}
		})
	}
}

// load has the loader try every object in the repository, and returns the cells of the table.
func (k kernel) load(t *testing.T, args ...string) (cells []cell) {
	image := machine.Image{"/init": filepath.Join(t.TempDir(), "loader")}
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", image["/init"], "./loader")
	build.Env = append(os.Environ(), "GOARCH="+k.arch, "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	objects, _ := filepath.Glob(harness.Path("internal", "*", "*", "*_"+strings.Replace(k.arch, "amd64", "x86", 1)+"_bpfel.o"))
	require.NotEmpty(t, objects)
	for _, object := range objects {
		image["/objects/"+filepath.Base(filepath.Dir(object))] = object
	}

	console := k.boot(t, machine.Machine{Image: image, CPUs: 1, Args: args}, io.Discard)
	_, text, _ := strings.Cut(console, inventory.Prefix)
	var found inventory.Inventory
	require.NoError(t, json.NewDecoder(strings.NewReader(text)).Decode(&found), console)

	cells = []cell{{"Release", regexp.MustCompile(`^[\d.]+(-\d+)?`).FindString(found.Release)}}
	for _, f := range found.Features {
		text := strings.TrimSuffix("yes: "+f.Note, ": ")
		if f.Error != "" {
			text = "no"
			assert.True(t, k.cannot("probe", f.Name), "%s: %s", f.Name, f.Error)
		}
		if f.Name == "tick sampling" && k.series == "6.1" {
			assert.Equal(t, "its code has the fix", f.Note)
		}
		cells = append(cells, cell{f.Name, text})
	}
	for _, object := range objects {
		cells = append(cells, k.judge(t, filepath.Base(filepath.Dir(object)), found.Programs))
	}
	return cells
}

func (k kernel) judge(t *testing.T, object string, all []inventory.Program) cell {
	var largest inventory.Program
	var loaded, tried int
	var counts strings.Builder
	for _, p := range all {
		if p.Object != object {
			continue
		}
		tried++
		if p.Error == "" {
			loaded++
		} else if !k.cannot(object, p.Name) {
			t.Errorf("%s of %s: %s", p.Name, object, p.Error)
		}
		assert.Less(t, p.Walked, maxWalked, "%s of %s", p.Name, object)
		fmt.Fprintf(&counts, " %s=%d", p.Name, p.Walked)
		if p.Walked > largest.Walked {
			largest = p
		}
	}
	assert.Positive(t, tried, object)
	t.Logf("instructions walked in %s:%s", object, &counts)
	text := fmt.Sprintf("%d of %d; %d", loaded, tried, largest.Walked)
	if largest.Second {
		text += "; second build"
	}
	return cell{"`" + object + "`", text}
}

var outcome = regexp.MustCompile(`--- (PASS|FAIL): \S*/(\w+) `)

// run runs one of this binary's tests in a guest, and returns the cells of the table.
func (k kernel) run(t *testing.T, test string, cpus int) (cells []cell) {
	harness.Need(t, harness.Python())
	console := k.boot(t, machine.Machine{
		Image: guestFiles(t, k, cpus != 2), CPUs: cpus, Counted: cpus == 1,
		Env: []string{role + "=init", "GOGC=400", "REPOSITORY=" + harness.Path()}, Args: []string{"-test.v", "-test.run=^" + test + "$/" + *inside},
	}, t.Output())
	assert.True(t, strings.Contains(console, "the guest's status is 0"), "the guest's tests failed")
	for _, found := range outcome.FindAllStringSubmatch(console, -1) {
		if found[2] != "node" { // which only holds others
			cells = append(cells, cell{"Case: " + found[2], map[string]string{"PASS": "passed", "FAIL": "failed"}[found[1]]})
		}
	}
	return cells
}
