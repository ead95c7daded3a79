package dataset

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strings"
)

func avroSchema(fields []field) string {
	types := map[kind]string{
		kindUnsigned: `"long"`,
		kindSigned:   `"long"`,
		kindFloat:    `"double"`,
		kindDecimal:  `{"type":"bytes","logicalType":"decimal","precision":18,"scale":2}`,
		kindBool:     `"boolean"`,
		kindDate:     `{"type":"int","logicalType":"date"}`,
		kindTime:     `{"type":"long","logicalType":"timestamp-millis"}`,
		kindUUID:     `{"type":"string","logicalType":"uuid"}`,
		kindText:     `"string"`,
		kindProse:    `"string"`,
		kindList:     `{"type":"array","items":"string"}`,
	}
	entries := make([]string, len(fields))
	for i, f := range fields {
		avroType := types[f.kind]
		if f.nullable() {
			avroType = `["null",` + avroType + `]`
		}
		entries[i] = fmt.Sprintf(`{"name":%q,"type":%s}`, f.name, avroType)
	}
	return `{"type":"record","name":"Row","fields":[` + strings.Join(entries, ",") + `]}`
}

// Go's signed varints are Avro's longs.
func appendAvro(b []byte, fields []field, i int, v value) []byte {
	if v.null {
		return binary.AppendVarint(b, 0)
	}
	if fields[i].nullable() {
		b = binary.AppendVarint(b, 1)
	}
	switch fields[i].kind {
	case kindFloat:
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(v.number)/100))
	case kindDecimal:
		var whole [8]byte
		binary.BigEndian.PutUint64(whole[:], uint64(v.number))
		size := bits.Len64(uint64(v.number))/8 + 1 // with room for the sign
		return appendAvroString(b, string(whole[len(whole)-size:]))
	case kindBool:
		return append(b, byte(v.number))
	case kindUUID, kindText, kindProse:
		return appendAvroString(b, v.text)
	case kindList:
		for n, item := range v.list {
			if n == 0 {
				b = binary.AppendVarint(b, int64(len(v.list)))
			}
			b = appendAvroString(b, item)
		}
		return binary.AppendVarint(b, 0)
	default:
		return binary.AppendVarint(b, v.number)
	}
}

func appendAvroString(b []byte, text string) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}
