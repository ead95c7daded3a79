package protorow

import (
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

// wellKnown returns the type of a message, without fields. Some messages stand for a scalar.
func wellKnown(name protoreflect.FullName) *schemarow.Type {
	switch name {
	case "google.protobuf.Timestamp":
		return &schemarow.Type{Kind: schemarow.Timestamp, Wire: wireParts}
	case "google.protobuf.Duration":
		return &schemarow.Type{Kind: schemarow.Duration, Wire: wireParts}
	case "google.type.Date":
		return &schemarow.Type{Kind: schemarow.Date, Wire: wireParts}
	case "google.type.TimeOfDay":
		return &schemarow.Type{Kind: schemarow.TimeOfDay, Wire: wireParts, Scale: 9}
	case "confluent.type.Decimal":
		return &schemarow.Type{Kind: schemarow.Decimal, Wire: wireParts}
	case "google.protobuf.Struct", "google.protobuf.Value", "google.protobuf.ListValue":
		return &schemarow.Type{Kind: schemarow.Document, Wire: wireMessage}
	}
	kind, wraps := map[protoreflect.FullName]protoreflect.Kind{
		"google.protobuf.BoolValue":   protoreflect.BoolKind,
		"google.protobuf.Int32Value":  protoreflect.Int32Kind,
		"google.protobuf.Int64Value":  protoreflect.Int64Kind,
		"google.protobuf.UInt32Value": protoreflect.Uint32Kind,
		"google.protobuf.UInt64Value": protoreflect.Uint64Kind,
		"google.protobuf.FloatValue":  protoreflect.FloatKind,
		"google.protobuf.DoubleValue": protoreflect.DoubleKind,
		"google.protobuf.StringValue": protoreflect.StringKind,
		"google.protobuf.BytesValue":  protoreflect.BytesKind,
		"google.type.Decimal":         protoreflect.StringKind,
	}[name]
	if wraps {
		inner := primitive(kind)
		return &schemarow.Type{Kind: inner.Kind, Wire: wireParts, Elems: []*schemarow.Type{inner}}
	}
	return &schemarow.Type{Kind: schemarow.Record, Wire: wireMessage}
}

// parts is the first fields of a message that stands for a scalar, by number.
type parts struct {
	numbers [5]int64
	bytes   []byte // of field 1
}

// fromParts reads into v a message that stands for a scalar.
func (d *decoder) fromParts(t *schemarow.Type, data []byte, v *schemarow.Value) bool {
	first := protowire.VarintType
	if t.Elems != nil {
		first = wireTypes[t.Elems[0].Wire]
	} else if t.Kind == schemarow.Decimal {
		first = protowire.BytesType
	}
	var p parts
	for pos := 0; pos < len(data); {
		var f field
		if pos = d.next(data, pos, &f); pos == failed {
			return false
		}
		switch {
		case f.number >= int64(len(p.numbers)):
		case f.number == 1 && f.wire == first:
			p.numbers[1], p.bytes = int64(f.bits), data[f.from:f.to]
		case f.number > 1 && f.wire == protowire.VarintType:
			p.numbers[f.number] = int64(f.bits)
		default:
			return d.mistyped(data)
		}
	}
	if t.Elems != nil {
		return d.scalar(t.Elems[0], cell{bits: uint64(p.numbers[1]), data: p.bytes}, v)
	}
	cause := p.value(t.Kind, v)
	return cause == "" || d.Refuse(cause, data)
}

func within(v, least, most int64) bool { return v >= least && v <= most }

// value sets v to what the parts mean, or returns why they mean nothing.
func (p *parts) value(kind schemarow.Kind, v *schemarow.Value) (cause string) {
	const mostNanos = 1e9 - 1
	switch n := &p.numbers; kind {
	case schemarow.Timestamp:
		if v.Int, v.Nanos = n[1], int32(n[2]); !within(n[2], 0, mostNanos) {
			cause = "the nanos of a Timestamp are out of range"
		}
	case schemarow.Duration:
		if v.Int, v.Nanos = n[1], int32(n[2]); !within(n[2], -mostNanos, mostNanos) || n[1] < 0 && n[2] > 0 || n[1] > 0 && n[2] < 0 {
			cause = "the nanos of a Duration are out of range or of the other sign"
		}
	case schemarow.Date:
		day := time.Date(int(n[1]), time.Month(n[2]), int(n[3]), 0, 0, 0, 0, time.UTC)
		if v.Int = day.Unix() / 86400; !within(n[1], 1, 9999) || !within(n[2], 1, 12) || int64(day.Day()) != n[3] {
			cause = "a Date is not a whole, valid date"
		}
	case schemarow.TimeOfDay:
		v.Int = (n[1]*3600+n[2]*60+n[3])*1e9 + n[4]
		if !within(n[1], 0, 24) || !within(n[2], 0, 59) || !within(n[3], 0, 59) || !within(n[4], 0, mostNanos) {
			cause = "a TimeOfDay is not a valid time"
		}
	default:
		if v.Bytes, v.Int = p.bytes, n[3]; !within(n[3], math.MinInt32, math.MaxInt32) {
			cause = "the scale of a Decimal is out of range"
		}
	}
	return cause
}
