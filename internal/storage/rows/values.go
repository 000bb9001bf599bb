package rows

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"google.golang.org/protobuf/types/known/structpb"
)

// The limits of one row's attributes. What lies past a limit is replaced by an ellipsis.
const (
	maxText  = 4 << 10
	maxBytes = 64 << 10
	maxDepth = 8
)

const ellipsis = "…"

func text(s string) string {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	if len(s) > maxText {
		s = strings.ToValidUTF8(s[:maxText], "") + ellipsis
	}
	return s
}

// allowance is the bytes that are left for a row's attributes.
type allowance int

// valueCost is what a value takes beside its text.
const valueCost = 8

// IsOurs reports whether an attribute is one that Underspan adds, and not the application's.
func IsOurs(key string) bool {
	return strings.HasPrefix(key, "kernel.") || strings.HasPrefix(key, "causal.") || strings.HasPrefix(key, "domain.")
}

// recent holds the latest value of each attribute. Rows share the values that repeat, as most do.
type recent map[string]*structpb.Value

// structOf converts attributes within the limits. Underspan's have an allowance of their own, since the
// application's come first in a span and could use it all up.
func (r recent) structOf(attributes pcommon.Map) *structpb.Struct {
	fields := make(map[string]*structpb.Value, attributes.Len())
	ours, theirs := allowance(maxBytes), allowance(maxBytes)
	for key, v := range attributes.All() {
		a := &theirs
		if IsOurs(key) {
			a = &ours
		}
		switch last := r[key]; {
		case *a <= 0:
			a.put(fields, key, v, 0)
		case repeats(v, last):
			fields[a.text(key)] = last
			*a -= allowance(valueCost + len(last.GetStringValue()))
		default:
			name := a.text(key)
			last = a.value(v, 0)
			fields[name], r[key] = last, last
		}
	}
	return &structpb.Struct{Fields: fields}
}

// repeats reports whether a string, number or boolean would convert to the same value as last.
func repeats(v pcommon.Value, last *structpb.Value) bool {
	switch kind := last.GetKind().(type) {
	case *structpb.Value_StringValue:
		return v.Type() == pcommon.ValueTypeStr && v.Str() == kind.StringValue && len(kind.StringValue) <= maxText
	case *structpb.Value_NumberValue:
		return v.Type() == pcommon.ValueTypeDouble && math.Float64bits(v.Double()) == math.Float64bits(kind.NumberValue) ||
			v.Type() == pcommon.ValueTypeInt && isExact(v.Int()) && math.Float64bits(float64(v.Int())) == math.Float64bits(kind.NumberValue)
	case *structpb.Value_BoolValue:
		return v.Type() == pcommon.ValueTypeBool && v.Bool() == kind.BoolValue
	}
	return false
}

// isExact reports whether a float64 can hold n exactly.
func isExact(n int64) bool { return n >= -1<<53 && n <= 1<<53 }

func (a *allowance) put(fields map[string]*structpb.Value, key string, v pcommon.Value, depth int) {
	if *a <= 0 {
		fields[ellipsis] = structpb.NewStringValue(ellipsis)
		return
	}
	fields[a.text(key)] = a.value(v, depth)
}

func (a *allowance) text(s string) string {
	s = text(s)
	*a -= allowance(len(s))
	return s
}

func (a *allowance) value(v pcommon.Value, depth int) *structpb.Value {
	*a -= valueCost
	if depth > maxDepth {
		return structpb.NewStringValue(ellipsis)
	}
	switch v.Type() {
	case pcommon.ValueTypeEmpty:
		return structpb.NewNullValue()
	case pcommon.ValueTypeBool:
		return structpb.NewBoolValue(v.Bool())
	case pcommon.ValueTypeInt:
		if n := v.Int(); isExact(n) {
			return structpb.NewNumberValue(float64(n))
		}
	case pcommon.ValueTypeDouble:
		if d := v.Double(); math.IsNaN(d) || math.IsInf(d, 0) {
			return structpb.NewStringValue(strconv.FormatFloat(d, 'g', -1, 64))
		}
		return structpb.NewNumberValue(v.Double())
	case pcommon.ValueTypeSlice:
		list := &structpb.ListValue{}
		for _, item := range v.Slice().All() {
			if *a <= 0 {
				list.Values = append(list.Values, structpb.NewStringValue(ellipsis))
				break
			}
			list.Values = append(list.Values, a.value(item, depth+1))
		}
		return structpb.NewListValue(list)
	case pcommon.ValueTypeMap:
		fields := map[string]*structpb.Value{}
		for key, item := range v.Map().All() {
			a.put(fields, key, item, depth+1)
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields})
	default:
	}
	return structpb.NewStringValue(a.text(v.AsString()))
}

// fields reads attributes, and gives zero for an attribute of the wrong type.
type fields map[string]*structpb.Value

func (f fields) text(key string) string { return f[key].GetStringValue() }
func (f fields) flag(key string) bool   { return f[key].GetBoolValue() }

// number gives 0 for a value outside 0 to 2^32, so that no sum of such numbers overflows.
func (f fields) number(key string) float64 { return bounded(f[key].GetNumberValue()) }
func (f fields) count(key string) uint32   { return uint32(f.number(key)) }

func bounded(n float64) float64 {
	if n >= 0 && n <= math.MaxUint32 {
		return n
	}
	return 0
}
