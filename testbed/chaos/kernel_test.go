package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// object is a program, a map or a link in the kernel.
type object struct {
	kind string
	id   uint32
}

func descriptors(p *harness.Process) []string {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", p.Process.Pid))
	return files
}

func openFiles(p *harness.Process) int { return len(descriptors(p)) }

// objectsOf lists the BPF objects that a process of ours holds.
func objectsOf(t *testing.T, p *harness.Process) (objects []object) {
	for _, file := range descriptors(p) {
		text, _ := os.ReadFile(file) // it may have been closed
		for _, kind := range []string{"link", "prog", "map"} {
			if o := (object{kind, uint32(number(text, kind+"_id"))}); o.id != 0 && !slices.Contains(objects, o) {
				objects = append(objects, o)
			}
		}
	}
	require.NotEmpty(t, objects)
	return objects
}

// look fails if the object is gone.
func (o object) look() (err error) {
	var found interface{ Close() error }
	switch o.kind {
	case "link":
		found, err = link.NewFromID(link.ID(o.id))
	case "prog":
		found, err = ebpf.NewProgramFromID(ebpf.ProgramID(o.id))
	default:
		found, err = ebpf.NewMapFromID(ebpf.MapID(o.id))
	}
	if err != nil {
		return err
	}
	return found.Close()
}
