package expr

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/spell"
)

// A sampler makes up values, edge values often, and only ones that a column can store.
type sampler struct {
	*rand.Rand
	zone func(name string) *time.Location
}

func pick[T any](s sampler, choices ...T) T { return choices[s.IntN(len(choices))] }

// appendValue appends a row to v, whose type is t.
func (s sampler) appendValue(v *vector, t *chtype.Type) {
	if t.IsNullable() && s.IntN(4) == 0 {
		v.appendZero(t)
		return
	}
	switch t = v.typ; v.layout {
	case wordLayout:
		v.words = append(v.words, wordOf(t).wrap(s.word(t)))
	case textLayout:
		v.endText(append(v.arena, s.text(t)...))
	case listLayout:
		count := s.IntN(4)
		if t.Kind == chtype.Map {
			count = s.appendPairs(v, count)
		} else {
			for range count {
				s.appendElements(v)
			}
		}
		v.endList(count)
	case tupleLayout:
		s.appendElements(v)
	}
}

func (s sampler) appendElements(v *vector) {
	for i, elem := range v.elems {
		s.appendValue(elem, v.typ.Elems[i])
	}
}

// appendPairs returns how many it has appended. It repeats no key: which of two
// the server finds depends on the row before.
func (s sampler) appendPairs(v *vector, most int) int {
	seen := map[string]bool{}
	for range most {
		key, spelling := newVector(v.typ.Elems[0]), ""
		if s.appendValue(key, v.typ.Elems[0]); len(key.elems) == 0 {
			spelling = string(key.appendBytes(nil, 0))
		}
		if !seen[spelling] {
			seen[spelling] = true
			v.elems[0].appendRow(key, 0)
			s.appendValue(v.elems[1], v.typ.Elems[1])
		}
	}
	return len(seen)
}

func (s sampler) word(t *chtype.Type) uint64 {
	switch {
	case t.Kind == chtype.Bool:
		return s.Uint64N(2)
	case isEnum(t):
		return uint64(pick(s, t.Members...).Value)
	case isFloat(t):
		return floatWord(t, pick(s, 0, math.Copysign(0, -1), 0.5, -1.5, 2.5, 1e-7, 1e21, 1<<53, 1<<63, math.Inf(1), math.Inf(-1), math.NaN(),
			float64(s.IntN(300)), float64(s.Int32())/100, s.NormFloat64()*100, s.Float64(), s.NormFloat64()*math.Pow10(s.IntN(50)-25)))
	case t.Kind == chtype.Decimal:
		limit := powerOfTen(t.Precision)
		return uint64(pick(s, 0, 1, -1, limit-1, 1-limit, s.Int64N(2*limit-1)-limit+1, s.Int64N(limit)>>s.IntN(8*t.Width()), powerOfTen(t.Scale)%limit))
	case isDate(t) || isInstant(t):
		return s.time(t)
	}
	lowest := uint64(1) << (8*t.Width() - 1)
	return pick(s, 0, 1, math.MaxUint64, lowest, lowest-1, s.Uint64N(10), s.Uint64N(70), -s.Uint64N(10), s.Uint64(), s.Uint64(), s.Uint64()>>s.IntN(64))
}

func (s sampler) time(t *chtype.Type) uint64 {
	const year2020, tenYears = 1577836800, 3653 * secondsPerDay
	recent := year2020 + s.Int64N(tenYears)
	nearby := s.Int64N(4*secondsPerHour) - 2*secondsPerHour
	change, _ := time.Unix(recent, 0).In(s.zone(t.Zone)).ZoneBounds()
	second := pick(s, 0, s.Int64N(5*secondsPerDay), math.MaxInt32, math.MaxUint32, s.Int64N(math.MaxUint32), recent, recent,
		dayOfDate(2020+s.IntN(10), time.Month(1+s.IntN(3)))*secondsPerDay+nearby*6, max(change.Unix()+nearby*pick[int64](s, 0, 1, 1, 10), 0))
	if isSigned(t) && s.IntN(6) == 0 {
		second = pick(s, -1, -s.Int64N(-firstDay*secondsPerDay), math.MaxUint32+s.Int64N(math.MaxUint32))
	}
	switch perSecond := powerOfTen(t.Scale); t.Kind {
	case chtype.Date:
		return uint64(pick(s, second/secondsPerDay, second/secondsPerDay, second/secondsPerDay, math.MaxUint16))
	case chtype.Date32:
		return uint64(second / secondsPerDay)
	default:
		return uint64(second*perSecond + pick(s, 0, perSecond-1, s.Int64N(perSecond)))
	}
}

func (s sampler) bytes(count int) []byte {
	var raw []byte
	for len(raw) < count {
		raw = binary.LittleEndian.AppendUint64(raw, s.Uint64())
	}
	return raw[:count]
}

func (s sampler) text(t *chtype.Type) []byte {
	if isString(t) {
		text := s.string()
		if t.Kind == chtype.FixedString {
			text = appendZeros(text, t.Length)[:t.Length]
		}
		return text
	}
	// Wide numbers, UUIDs and addresses: some bytes, with zeros or ones on one side.
	raw := s.bytes(t.Width())
	kept, filler := pick(s, 0, 1, 4, 6, 8, t.Width(), t.Width()), pick[byte](s, 0, 0, 0xff)
	if t.Kind == chtype.Decimal {
		kept = min(kept, 7)
	}
	for i := kept; i < len(raw); i++ {
		if t.Kind == chtype.IPv6 {
			raw[len(raw)-1-i] = filler * byte(truth(i < 6))
		} else {
			raw[i] = filler
		}
	}
	return raw
}

// string gives what keys read from text, and bytes of every length at which a hash changes its method.
func (s sampler) string() []byte {
	at := time.Unix(int64(s.time(typeOf(chtype.DateTime))), 0).In(s.zone(""))
	switch s.IntN(10) {
	case 0, 1:
		return []byte(pick(s, "", "", "a", "b", "id", " Mixed Case, É ", "a\x00", "-", "+7", "-0", "007", "1.5", "18446744073709551616"))
	case 2, 3:
		t := typeOf(pick(s, chtype.Int8, chtype.Int32, chtype.Int64))
		return fmt.Append(nil, int64(wordOf(t).wrap(s.word(t))))
	case 4:
		id := string(appendUUID(nil, s.bytes(16)))
		return []byte(pick(s, id, id, strings.ToUpper(id), strings.ReplaceAll(id, "-", ""), "x"+id[1:], strings.ReplaceAll(id, "-", "_")))
	case 5:
		return pick(s, spell.IPv4(nil, s.Uint32()), appendIPv6(nil, s.text(typeOf(chtype.IPv6))))
	case 6:
		return at.AppendFormat(nil, pick(s, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", time.DateTime+".25"))
	case 7:
		return s.bytes(pick(s, 32, 33, 64, 65, 96, 97, 128, 129, 240, 241, 256, 257, 511, 512, 1100))
	}
	return s.bytes(s.IntN(32))
}

// arraySQL writes some rows of v, whose type is t, as SQL for an array of them.
// It has a row more, as an empty array would have no type.
func arraySQL(v *vector, t *chtype.Type, rows []int) string {
	var sql string
	switch v.layout {
	case wordLayout, textLayout:
		values := listSQL(rows, func(row int) string { return chsql.QuoteInHex(string(v.appendBytes(nil, row)), '\'') }, "''")
		sql = fmt.Sprintf("arrayMap(x -> %s, %s)", fromBytesSQL(v.typ), values)
		if isEnum(v.typ) { // the extra row and those under NULL must hold a member too
			sql = listSQL(rows, func(row int) string {
				if v.isNull(row) {
					return fmt.Sprint(v.typ.Members[0].Value)
				}
				return fmt.Sprint(int64(v.words[row]))
			}, fmt.Sprint(v.typ.Members[0].Value))
		}
	case tupleLayout:
		sql = elementsSQL(v, rows)
	case listLayout:
		var items []int
		bounds := listSQL(rows, func(row int) string {
			first := len(items) + 1
			for item := v.spans[row].from; item < v.spans[row].to; item++ {
				items = append(items, item)
			}
			return fmt.Sprintf("(%d, %d)", first, len(items)+1-first)
		}, "(1, 0)")
		sql = fmt.Sprintf("arrayMap(b -> CAST(arraySlice(%s, b.1, b.2), %s), %s)", elementsSQL(v, items), chsql.QuoteInHex(v.typ.String(), '\''), bounds)
	}
	sql = fmt.Sprintf("CAST(%s, %s)", sql, chsql.QuoteInHex("Array("+v.typ.String()+")", '\''))
	if t.IsNullable() {
		nulls := listSQL(rows, func(row int) string { return fmt.Sprint(v.nulls.at(row)) }, "0")
		sql = fmt.Sprintf("arrayMap((x, n) -> if(n, NULL, x), %s, %s)", sql, nulls)
	}
	return sql
}

func elementsSQL(v *vector, rows []int) string {
	parts := make([]string, len(v.elems))
	for i, elem := range v.elems {
		parts[i] = arraySQL(elem, v.typ.Elems[i], rows)
	}
	if v.typ.Kind == chtype.Array {
		return parts[0]
	}
	return "arrayZip(" + strings.Join(parts, ", ") + ")"
}

func listSQL(rows []int, item func(row int) string, last string) string {
	var sql strings.Builder
	for _, row := range rows {
		sql.WriteString(item(row) + ",")
	}
	return "[" + sql.String() + last + "]"
}

// fromBytesSQL makes a value from x, its bytes, so that no parser of text stands between the two sides.
func fromBytesSQL(t *chtype.Type) string {
	switch t.Kind {
	case chtype.String:
		return "x"
	case chtype.FixedString, chtype.IPv6:
		return fmt.Sprintf("toFixedString(x, %d)", t.Width())
	case chtype.Bool, chtype.IPv4, chtype.Date32:
		return "reinterpretAs" + integerType(isSigned(t), t.Width()).String() + "(x)"
	default:
		return "reinterpret(x, " + chsql.QuoteInHex(t.String(), '\'') + ")"
	}
}
