package embedded

import (
	"math"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
)

// marshaler encodes rows as protobuf, with their attributes in order of key, which compresses far
// better. The protobuf library walks a map by reflection, twice, which would be half of the cost of
// storing a span. So attributes are encoded here, and those of a resource only once for all of its
// spans. The zero value is ready to use.
type marshaler struct {
	message, attributes, value []byte
	entries                    []entry
	span                       pb.Span
	edge                       pb.Edge
	// resourceField is the encoding of resource, with its tag.
	resource      *structpb.Struct
	resourceField []byte
}

type entry struct {
	key   string
	value *structpb.Value
}

func fieldOf(m proto.Message, name protoreflect.Name) protowire.Number {
	return m.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}

var (
	spanAttributes = fieldOf(&pb.Span{}, "attributes")
	spanResource   = fieldOf(&pb.Span{}, "resource_attributes")
	edgeAttributes = fieldOf(&pb.Edge{}, "attributes")
	deterministic  = proto.MarshalOptions{Deterministic: true}
)

// The field numbers of google.protobuf.Struct, of an entry of its map, of Value and of ListValue.
const (
	structFields                        = 1
	entryKey, entryValue                = 1, 2
	numberValue, stringValue, boolValue = 2, 3, 4
	listValue, listValues               = 6, 1
)

// marshal returns a row's encoding, which is valid until the next call.
func (m *marshaler) marshal(r proto.Message) (_ []byte, err error) {
	m.message = m.message[:0]
	switch row := r.(type) {
	case *pb.Span:
		if row.ResourceAttributes != m.resource {
			m.resource = row.ResourceAttributes
			if m.resourceField, err = m.appendStruct(m.resourceField[:0], spanResource, m.resource); err != nil {
				return nil, err
			}
		}
		m.message, err = m.appendStruct(append(m.message, m.resourceField...), spanAttributes, row.Attributes)
		shallowCopy(&m.span, row)
		m.span.Attributes, m.span.ResourceAttributes, r = nil, nil, &m.span
	case *pb.Edge:
		m.message, err = m.appendStruct(m.message, edgeAttributes, row.Attributes)
		shallowCopy(&m.edge, row)
		m.edge.Attributes, r = nil, &m.edge
	}
	if err == nil {
		m.message, err = deterministic.MarshalAppend(m.message, r)
	}
	return m.message, err
}

// shallowCopy copies every field of a message, including any that the schema gains later. Sharing
// the fields is safe because a row never changes.
func shallowCopy[M proto.Message](to, from M) {
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem())
}

func (m *marshaler) appendStruct(to []byte, field protowire.Number, s *structpb.Struct) (_ []byte, err error) {
	if s == nil {
		return to, nil
	}
	m.sortEntries(s.Fields)
	b := m.attributes[:0]
	for _, e := range m.entries {
		if m.value, err = appendValue(m.value[:0], e.value); err != nil {
			return nil, err
		}
		b = protowire.AppendTag(b, structFields, protowire.BytesType)
		b = protowire.AppendVarint(b, uint64(2+protowire.SizeBytes(len(e.key))+protowire.SizeBytes(len(m.value))))
		b = protowire.AppendString(protowire.AppendTag(b, entryKey, protowire.BytesType), e.key)
		b = protowire.AppendBytes(protowire.AppendTag(b, entryValue, protowire.BytesType), m.value)
	}
	m.attributes = b
	return protowire.AppendBytes(protowire.AppendTag(to, field, protowire.BytesType), b), nil
}

// sortEntries fills m.entries from a map, in order of key. Most rows have the same keys as the
// previous row, and then need no sort.
func (m *marshaler) sortEntries(fields map[string]*structpb.Value) {
	same := len(fields) == len(m.entries)
	for i := 0; same && i < len(m.entries); i++ {
		m.entries[i].value, same = fields[m.entries[i].key]
	}
	if same {
		return
	}
	m.entries = m.entries[:0]
	for key, value := range fields {
		m.entries = append(m.entries, entry{key, value})
	}
	slices.SortFunc(m.entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
}

func appendValue(to []byte, v *structpb.Value) ([]byte, error) {
	switch kind := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		return protowire.AppendString(protowire.AppendTag(to, stringValue, protowire.BytesType), kind.StringValue), nil
	case *structpb.Value_NumberValue:
		return protowire.AppendFixed64(protowire.AppendTag(to, numberValue, protowire.Fixed64Type), math.Float64bits(kind.NumberValue)), nil
	case *structpb.Value_BoolValue:
		return protowire.AppendVarint(protowire.AppendTag(to, boolValue, protowire.VarintType), protowire.EncodeBool(kind.BoolValue)), nil
	case *structpb.Value_ListValue:
		var list, item []byte
		for _, v := range kind.ListValue.GetValues() {
			var err error
			if item, err = appendValue(item[:0], v); err != nil {
				return nil, err
			}
			list = protowire.AppendBytes(protowire.AppendTag(list, listValues, protowire.BytesType), item)
		}
		return protowire.AppendBytes(protowire.AppendTag(to, listValue, protowire.BytesType), list), nil
	}
	return deterministic.MarshalAppend(to, v)
}
