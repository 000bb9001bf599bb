//go:build guest

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/guest/machine"
)

// This binary is the test on the host, the guest's init, and the traced program.
const role = "UNDERSPAN_ROLE"

func TestMain(m *testing.M) {
	switch {
	case os.Getenv(role) == "program":
		if err := suffer(os.Args[1]); err != nil {
			log.Fatal(err)
		}
	case os.Getenv(role) == "sleeper":
		sleeper(os.Args[1])
	case os.Getenv(role) == "client":
		log.Fatal(client(os.Args[1], os.Args[2]))
	case os.Getenv(role) == "fetch":
		if err := fetch(os.Args[1]); err != nil {
			log.Fatal(err)
		}
	case inGuest():
		if err := boot(); err != nil {
			log.Print(err)
		} else {
			fmt.Println("the guest's status is", m.Run())
		}
		machine.TurnOff()
	default:
		m.Run()
	}
}

func inGuest() bool { return os.Getenv(role) == "init" && os.Getpid() == 1 }

func boot() error {
	errs := []error{machine.SetUp(), os.Chdir(os.Getenv("REPOSITORY")), os.Setenv("PATH", "/bin")}
	// Each module comes after the modules that it needs. A module whose file is missing is built into the kernel.
	for _, name := range []string{"loop", "fuse", "veth", "sch_tbf", "libcrc32c", "nfnetlink", "nf_tables"} {
		module, err := os.ReadFile("/modules/" + name + ".ko")
		if err == nil {
			err = unix.InitModule(module, "")
		} else if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		errs = append(errs, os.NewSyscallError("loading "+name, err))
	}
	return errors.Join(errs...)
}

// TestInside has the cases for a guest of one CPU whose clocks count its instructions.
func TestInside(t *testing.T) {
	if !inGuest() {
		t.Skip("TestMatrix runs this in a guest")
	}
	n := watchNode(t, &node{})
	t.Run("clock", n.steppedClock)
	if threads := findMap(t, "threads"); threads.Type() != ebpf.TaskStorage {
		t.Run("exits", func(t *testing.T) { n.exits(t, threads) })
	}
	t.Run("zoo", n.coreOfTheZoo)
	t.Run("metrics", n.metricsOfTheZoo)
	t.Run("freezer", n.oldFreezer)
	t.Run("memory", n.wantOfMemory)
	require.NoError(t, n.Stop())
	t.Run("idle", idleNode)
}

// TestInsideTwo has the cases for a guest of two CPUs, on the host's time. That is quicker to emulate.
func TestInsideTwo(t *testing.T) {
	if !inGuest() {
		t.Skip("TestMatrix runs this in a guest")
	}
	t.Run("node", func(t *testing.T) {
		require.NoError(t, plug(0)) // so that the collector has never seen it
		n := startNode(t, &node{profiles: true})
		t.Run("stacks", n.stacks)
		t.Run("hotplug", n.hotplug)
	})
	t.Run("live", liveProbes)
	t.Run("flight", flightRecorder)
	t.Run("lockdown", lockdown) // which cannot be undone
}

// TestInsideSixteen has the cases for a guest of manyCPUs, on the host's time.
func TestInsideSixteen(t *testing.T) {
	if !inGuest() {
		t.Skip("TestMatrix runs this in a guest")
	}
	n := watchNode(t, &node{servesMetrics: true})
	occupyEveryCPU(t)
	t.Run("wide_zoo", n.wideZoo)
	logSpread(t)
	t.Run("handovers", n.handovers)
	t.Run("nothing_lost", n.nothingLost)
}
