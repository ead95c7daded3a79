package column_test

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/batcher/column"
)

// sortingValue draws from few values or many, near each other or far apart.
func sortingValue(random *rand.Rand, width, variety int) []byte {
	raw := make([]byte, width)
	if width == 0 {
		raw = make([]byte, random.IntN(1+variety*4))
	}
	for range min(variety, len(raw)) {
		raw[random.IntN(len(raw))] = []byte{0, 1, 0x7f, 0x80, 0xff, byte(random.Uint32())}[random.IntN(min(2*variety, 6))]
	}
	return raw
}

func compareValues(name string, a, b []byte) int {
	if strings.Contains(name, "String") {
		return bytes.Compare(a, b)
	}
	number := func(raw []byte) *big.Int {
		raw = slices.Clone(raw)
		slices.Reverse(raw)
		n := new(big.Int).SetBytes(raw)
		if !strings.Contains(name, "U") && raw[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		return n
	}
	return number(a).Cmp(number(b))
}

func TestOrderIsThatOfAStableSort(t *testing.T) {
	names := []string{
		"UInt8", "Int8", "Int32", "UInt64", "DateTime64(3)", "Int128", "UInt256", "UUID", "Decimal(60, 2)",
		"String", "FixedString(15)", "LowCardinality(String)", "LowCardinality(Int16)",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var sorter column.Sorter
	for range 150 {
		rows := []int{0, 1, 20, 700, 2000}[random.IntN(5)]
		var keys []*column.Column
		var types []string
		for range 1 + random.IntN(3) {
			name, variety := names[random.IntN(len(names))], random.IntN(7)
			c := newColumn(t, name)
			for range rows {
				c.AppendRaw(sortingValue(random, c.Type.Unwrap().Width(), variety))
			}
			keys, types = append(keys, c), append(types, name)
		}
		order := sorter.Order(nil, keys)
		if len(order) != rows {
			t.Fatalf("%v: %d of %d rows", types, len(order), rows)
		}
		for i := 1; i < rows; i++ {
			a, b := int(order[i-1]), int(order[i])
			verdict := 0
			for k := 0; k < len(keys) && verdict == 0; k++ {
				verdict = compareValues(types[k], keys[k].Raw(a), keys[k].Raw(b))
			}
			if verdict > 0 || verdict == 0 && a >= b {
				t.Fatalf("%v, %d rows: row %d stands before row %d", types, rows, a, b)
			}
		}
	}
}
