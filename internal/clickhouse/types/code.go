package types

import (
	"encoding/binary"
	"slices"
)

// NothingCode is the type of a NULL in a Dynamic.
const NothingCode = 0

// codes has the server's byte for each kind that chute puts into a Dynamic.
func codes() [kindCount]byte {
	return [kindCount]byte{
		UInt64: 0x04, Int64: 0x0a, Float64: 0x0e, Date: 0x0f, DateTime: 0x11, DateTime64: 0x13, String: 0x15,
		Array: 0x1e, Tuple: 0x20, Nullable: 0x23, Dynamic: 0x2b, Bool: 0x2d,
	}
}

// AppendCode appends t in the server's binary form, as it stands before a value in a Dynamic. A Tuple must have names.
func (t *Type) AppendCode(out []byte) []byte {
	out = append(out, codes()[t.Kind])
	switch t.Kind {
	case DateTime64:
		out = append(out, byte(t.Scale))
	case Dynamic:
		out = append(out, byte(t.Length))
	case Tuple:
		out = binary.AppendUvarint(out, uint64(len(t.Elems)))
	default:
	}
	for i, elem := range t.Elems {
		if t.Names != nil {
			out = append(binary.AppendUvarint(out, uint64(len(t.Names[i]))), t.Names[i]...)
		}
		out = elem.AppendCode(out)
	}
	return out
}

// ReadCode reads what AppendCode has written, and nothing else.
func ReadCode(in []byte) (t *Type, rest []byte) {
	t, rest = &Type{Kind: Nothing}, in[1:]
	if all := codes(); in[0] != NothingCode {
		t.Kind = Kind(slices.Index(all[:], in[0]))
	}
	count := func() int {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		return int(n)
	}
	elems := 0
	switch t.Kind {
	case DateTime64:
		t.Scale, rest = int(rest[0]), rest[1:]
	case Dynamic:
		t.Length, rest = int(rest[0]), rest[1:]
	case Array, Nullable:
		elems = 1
	case Tuple:
		elems = count()
	default:
	}
	for range elems {
		if t.Kind == Tuple {
			length := count()
			t.Names, rest = append(t.Names, string(rest[:length])), rest[length:]
		}
		var elem *Type
		elem, rest = ReadCode(rest)
		t.Elems = append(t.Elems, elem)
	}
	return t, rest
}
