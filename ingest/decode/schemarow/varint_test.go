package schemarow

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func FuzzVarintAgreesWithTheStandardLibrary(f *testing.F) {
	for size := range 12 {
		for _, last := range []string{"", "\x01", "\x02", "\x55", "\x01\xff\xff\xff\xff\xff\xff\xff\xff"} {
			f.Add(append(bytes.Repeat([]byte{0xd3}, size), last...))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, wantSize := binary.Uvarint(data)
		if got, size := Varint(data); max(size, 0) != max(wantSize, 0) || got != want {
			t.Errorf("%x: got %d in %d bytes, want %d in %d", data, got, size, want, wantSize)
		}
	})
}
