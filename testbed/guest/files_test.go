//go:build guest

package guest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/guest/machine"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// guestFiles returns the files of a guest that runs this binary. The repository's files keep their paths.
func guestFiles(t *testing.T, k kernel, withZoo bool) machine.Image {
	self, err := os.Executable()
	require.NoError(t, err)
	image := machine.Image{"/init": self}
	keep(t, image, harness.Underspan(), harness.Path("go.mod"))
	if !withZoo {
		return image
	}
	modules, _ := filepath.Glob(k.path("*.ko"))
	for _, module := range modules {
		image["/modules/"+filepath.Base(module)] = module
	}
	programs := []string{harness.Python()}
	for _, name := range []string{"sh", "sleep", "true", "mkfs.ext4", "mount", "umount", "nsenter", "ip", "tc", "nft"} {
		image["/bin/"+name], err = exec.LookPath(name)
		require.NoError(t, err)
		programs = append(programs, image["/bin/"+name])
	}

	list := exec.Command(harness.Python(), "-c", listImports)
	list.Dir, list.Stderr = harness.Path("testbed", "zoo"), t.Output()
	out, err := list.Output()
	require.NoError(t, err)
	keep(t, image, strings.Fields(string(out))...)
	keep(t, image, harness.Python(), harness.Path(".tools", "python", "pyvenv.cfg"), harness.Path("testbed", "zoo"), harness.Path("bin", "goscenes"))
	for path := range image {
		if strings.HasSuffix(path, ".so") {
			programs = append(programs, path)
		}
	}
	out, err = exec.Command("ldd", programs...).Output()
	require.NoError(t, err)
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(out), -1) {
		keep(t, image, filepath.Clean(library[1]))
	}
	return image
}

// listImports prints the standard library, and the packages that the zoo imports.
const listImports = `
import importlib, pathlib, pkgutil, sys, sysconfig
import incidents, families
for family in pkgutil.iter_modules(families.__path__, "families."):
    importlib.import_module(family.name)
incidents.tracing.OTLPSpanExporter()  # which imports more
site, standard = (pathlib.Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib"))
files = [pathlib.Path(getattr(module, "__file__", None) or "/") for module in list(sys.modules.values())]
print(*{site / file.relative_to(site).parts[0] for file in files if file.is_relative_to(site)}, *site.glob("opentelemetry*"))
print(*(path for path in standard.iterdir() if not path.name.endswith(("-packages", "test", "idlelib", "ensurepip")) and "config-" not in path.name))
`

// keep adds files and directories at their own paths.
func keep(t *testing.T, image machine.Image, paths ...string) {
	for _, root := range paths {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if info, _ := os.Stat(path); info != nil && info.Mode().IsRegular() && !strings.Contains(path, ".opt-") {
				image[path] = path
			}
			return err
		}))
	}
}
