package dataset

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// keyFields are event_id, event_time, tenant_id and user_id, which eventLayout
// and the benchmark's sharding key need.
func keyFields() []field { return eventFields()[:4] }

// Small returns records of about 60 bytes, where the cost of a record outweighs
// that of its bytes.
func Small(seed uint64, rows int) Dataset {
	const start = 1_772_409_600
	return generate("small", "PARTITION BY toYYYYMM(ts) ORDER BY (user_id, ts)", rows, generator{seed: seed, fields: []field{
		{"ts", "DateTime", kindUnsigned, func(_ *rand.Rand, id int) value { return value{number: start + int64(id/1000)} }},
		{"user_id", "UInt64", kindUnsigned, between(1, eventUsers)},
		{"kind", "LowCardinality(String)", kindText, oneOf("view", "click", "buy", "exit")},
		{"n", "UInt32", kindUnsigned, between(0, 99_999)},
	}})
}

// Sparse returns records for 200 columns, of which each has the same 4 and about
// 11 others, in the table's order.
func Sparse(seed uint64, rows int) Dataset {
	const others = 11
	always := len(keyFields())
	choose := func(r *rand.Rand, all []int) []int {
		for i := range others {
			all[always+i] = always + r.IntN(len(all)-always)
		}
		slices.Sort(all[:always+others])
		return slices.Compact(all[:always+others])
	}
	return generate("sparse", eventLayout, rows, generator{seed, widen(keyFields()), choose})
}

// Shuffled returns events whose keys come in another order in each record.
func Shuffled(seed uint64, rows int) Dataset {
	choose := func(r *rand.Rand, all []int) []int {
		r.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		return all
	}
	return generate("shuffled", eventLayout, rows, generator{seed, eventFields(), choose})
}

// Defaults returns events that leave out each of five fields half of the time.
// Their columns have a DEFAULT: a constant, or an expression over other columns.
func Defaults(seed uint64, rows int) Dataset {
	fields := eventFields()
	defaults := map[string]string{
		"country": "'ZZ'", "device": "'desktop'", "status": "200",
		"duration_ms": "tenant_id % 100", "url": "concat('https://shop.example.com/', event)",
	}
	choose := func(r *rand.Rand, all []int) []int {
		return slices.DeleteFunc(all, func(i int) bool { return defaults[fields[i].name] != "" && r.IntN(2) == 0 })
	}
	d := generate("defaults", eventLayout, rows, generator{seed, fields, choose})
	for i := range d.Columns {
		d.Columns[i].Default = defaults[d.Columns[i].Name]
	}
	return d
}

// Escapes returns log records of about 2 KB, most of it text with quotes,
// backslashes, line ends, tabs and characters beyond ASCII.
func Escapes(seed uint64, rows int) Dataset {
	fields := append(keyFields(), field{"message", "String", kindProse, drawProse(40)}, field{"trace", "String", kindProse, drawProse(160)})
	return generate("escapes", eventLayout, rows, generator{seed: seed, fields: fields})
}

func drawProse(meanWords int) func(*rand.Rand, int) value {
	plain := strings.Fields(`request failed while reading from upstream connection timeout after retrying handler returned
		status for customer order payment service.checkout.Cart.total(Cart.java:214) net/http.(*conn).serve the with`)
	special := []string{`"order"`, `"not found"`, `C:\data\logs`, "\n\tat", "\n", "café", "Größe", "注文"}
	return func(r *rand.Rand, _ int) value {
		var text strings.Builder
		text.Grow(meanWords * 16)
		for range meanWords/2 + r.IntN(meanWords) {
			switch r.IntN(10) {
			case 0:
				text.WriteString(pick(r, special...))
			case 1:
				text.WriteString(strconv.Itoa(r.IntN(1_000_000)))
			default:
				text.WriteString(pick(r, plain...))
			}
			text.WriteByte(' ')
		}
		return value{text: text.String()}
	}
}

// Collections returns records that are mostly maps and arrays, some of them empty.
func Collections(seed uint64, rows int) Dataset {
	number := func(r *rand.Rand, b []byte, _ int) []byte { return strconv.AppendInt(b, r.Int64N(100_000), 10) }
	word := func(r *rand.Rand, b []byte, _ int) []byte {
		return append(strconv.AppendInt(append(b, pick(r, `"web-`, `"eu-west-`, `"v2.`, `"checkout-`)...), r.Int64N(100), 10), '"')
	}
	keyed := func(item appendItem, keys ...string) appendItem {
		return func(r *rand.Rand, b []byte, i int) []byte {
			return item(r, append(append(append(b, '"'), keys[i]...), '"', ':'), i)
		}
	}
	column := func(name, columnType string, whole appendItem) field {
		return field{name, columnType, kindJSON, func(r *rand.Rand, _ int) value { return value{text: string(whole(r, make([]byte, 0, 256), 0))} }}
	}
	return generate("collections", eventLayout, rows, generator{seed: seed, fields: append(keyFields(),
		column("labels", "Map(LowCardinality(String), String)", several("{}", 8, keyed(word, "host", "zone", "version", "service", "team", "pod", "tier", "build"))),
		column("counters", "Map(String, UInt64)", several("{}", 6, keyed(number, "bytes_in", "bytes_out", "retries", "hits", "misses", "queued"))),
		column("samples", "Array(UInt32)", several("[]", 20, number)),
		column("path", "Array(String)", several("[]", 6, word)),
		column("spans", "Array(Array(UInt32))", several("[]", 4, several("[]", 4, number))),
	)})
}

// appendItem writes the JSON of a collection's item i.
type appendItem func(r *rand.Rand, b []byte, i int) []byte

func several(brackets string, most int, item appendItem) appendItem {
	return func(r *rand.Rand, b []byte, _ int) []byte {
		b = append(b, brackets[0])
		for i := range r.IntN(most + 1) {
			if i > 0 {
				b = append(b, ',')
			}
			b = item(r, b, i)
		}
		return append(b, brackets[1])
	}
}
