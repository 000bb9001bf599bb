package metrics

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/host/gostats"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
)

func thisProcess(t *testing.T) probe.Thread {
	info, err := os.Stat("/proc/self/exe")
	require.NoError(t, err)
	return probe.Thread{PID: record.PID(os.Getpid()), Go: true, GStatus: 8, Binary: probe.Binary{Size: uint64(info.Size())}}
}

func TestBinariesThatCannotBeOpenedKeepNoOtherWaiting(t *testing.T) {
	r, self := newRig(roomy), thisProcess(t)
	var threads []probe.Thread
	for i := range record.PID(binariesAtOnce) {
		threads = append(threads, probe.Thread{PID: noPID + i, Go: true, GStatus: 8})
	}
	_ = r.measureGo(append(threads, self), r.collected) // GStatus is made up
	assert.Equal(t, []probe.Binary{self.Binary}, r.layouts.Keys())
}

func TestAProcessThatRunsAnotherProgramByNowIsNoFailure(t *testing.T) {
	r, self := newRig(roomy), thisProcess(t)
	r.layouts.Add(self.Binary, &gostats.Layout{})
	require.ErrorContains(t, r.measureGo([]probe.Thread{self}, r.collected), "cannot be read")
	self.Binary.Size++
	r.layouts.Add(self.Binary, &gostats.Layout{})
	assert.NoError(t, r.measureGo([]probe.Thread{self}, r.collected))
}
