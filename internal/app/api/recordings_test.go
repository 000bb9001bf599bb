package api

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/control"
)

type saver struct {
	control.Controller
	saved []*pb.Recording
	err   error
}

func (s saver) Save(uint32) ([]*pb.Recording, error) { return s.saved, s.err }

func TestAFailureToSaveIsToldBesideWhatWasSaved(t *testing.T) {
	h := hub.New()
	removeA := h.Controllers.Add("ebpf/a", saver{saved: []*pb.Recording{{Id: "0a"}}})
	h.Controllers.Add("ebpf/b", saver{err: errors.New("the disk is full")})
	service := &recordingService{Sources{MaySwitch: true, Hub: h}}
	response, err := service.SaveRecordings(t.Context(), &pb.SaveRecordingsRequest{})
	require.NoError(t, err)
	assert.Len(t, response.Recordings, 1)
	assert.Equal(t, []string{"ebpf/b: the disk is full"}, response.Failures)

	removeA()
	_, err = service.SaveRecordings(t.Context(), &pb.SaveRecordingsRequest{})
	assert.ErrorContains(t, err, "nothing was saved; ebpf/b: the disk is full")
}
