package dataset

import (
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

func protobufSchema(fields []field) string {
	types := map[kind]string{
		kindUnsigned: "uint64",
		kindSigned:   "sint64",
		kindFloat:    "double",
		kindDecimal:  "string",
		kindBool:     "bool",
		kindDate:     "uint32",
		kindTime:     "string", // ClickHouse reads an integer as whole seconds.
		kindUUID:     "string",
		kindText:     "string",
		kindProse:    "string",
		kindList:     "repeated string",
	}
	var schema strings.Builder
	schema.WriteString("syntax = \"proto3\";\nmessage Row {\n")
	for i, f := range fields {
		label := ""
		if f.nullable() {
			label = "optional "
		}
		fmt.Fprintf(&schema, "  %s%s %s = %d;\n", label, types[f.kind], f.name, i+1)
	}
	return schema.String() + "}\n"
}

// appendProtobuf leaves out nulls, and zeros without presence, as proto3 writers do.
func appendProtobuf(b []byte, fields []field, i int, v value) []byte {
	f, number := &fields[i], protowire.Number(i+1)
	switch {
	case v.null:
		return b
	case f.kind == kindList:
		for _, item := range v.list {
			b = protowire.AppendString(protowire.AppendTag(b, number, protowire.BytesType), item)
		}
		return b
	case f.kind == kindDecimal, f.kind == kindTime, f.kind == kindUUID, f.kind == kindText, f.kind == kindProse:
		var text [128]byte
		return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), appendText(text[:0], f.kind, v))
	case v.number == 0 && !f.nullable():
		return b
	case f.kind == kindFloat:
		return protowire.AppendFixed64(protowire.AppendTag(b, number, protowire.Fixed64Type), math.Float64bits(float64(v.number)/100))
	case f.kind == kindSigned:
		return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), protowire.EncodeZigZag(v.number))
	default:
		return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), uint64(v.number))
	}
}
