package embedded

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

func TestTheLibraryReadsWhatIsMarshaled(t *testing.T) {
	odd, err := structpb.NewStruct(map[string]any{
		"": "", "null": nil, "zero": 0, "no": false, "empty": []any{}, "list": []any{"", []any{true}, nil}, strings.Repeat("k", 200): strings.Repeat("é", 20_000), "nested": map[string]any{"list": []any{1.5, "x", nil}},
	})
	require.NoError(t, err)
	one := func(key string) *structpb.Struct {
		return &structpb.Struct{Fields: map[string]*structpb.Value{key: structpb.NewBoolValue(true)}}
	}
	b := st.NewSample(st.Usual(1, time.Now()), st.Usual(2, time.Now())).Batch()
	var m marshaler
	for _, row := range []proto.Message{
		&pb.Span{}, b.Spans[0], b.Spans[1], b.Edges[0], b.Edges[1], b.Events[0], &pb.Edge{}, &pb.Span{Attributes: odd, ResourceAttributes: odd},
		&pb.Span{Attributes: one("a"), ResourceAttributes: odd}, &pb.Span{Attributes: one("b")}, &pb.Span{Attributes: &structpb.Struct{}},
	} {
		want := proto.Clone(row)
		message, err := m.marshal(row)
		require.NoError(t, err)
		got := row.ProtoReflect().New().Interface()
		require.NoError(t, proto.Unmarshal(message, got))
		assert.True(t, proto.Equal(want, got) && proto.Equal(want, row), "%v", want)
		assert.Len(t, message, proto.Size(want))
	}
}
