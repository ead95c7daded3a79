package decode_test

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/internal/fieldpath"
)

// optionsOf reads columns written as "name Type [DEFAULT] [<- path | <- @kafka]; ...".
func optionsOf(tb testing.TB, columns string) decode.Options {
	tb.Helper()
	var o decode.Options
	for definition := range strings.SplitSeq(columns, "; ") {
		definition, from, mapped := strings.Cut(definition, " <- ")
		definition, hasDefault := strings.CutSuffix(definition, " DEFAULT")
		name, typeName, _ := strings.Cut(definition, " ")
		typ, err := chtype.Parse(typeName)
		if err != nil {
			tb.Fatal(err)
		}
		source := decode.Source{Path: []string{name}}
		if kafka, ok := strings.CutPrefix(from, "@"); ok {
			source = decode.Source{Kafka: kafka}
		} else if mapped {
			if source.Path, err = fieldpath.Split(from); err != nil {
				tb.Fatal(err)
			}
		}
		o.Columns = append(o.Columns, column.Spec{Name: name, Type: typ, HasDefault: hasDefault})
		o.Sources = append(o.Sources, source)
	}
	return o
}

func compile(tb testing.TB, o decode.Options) *decode.Decoder {
	tb.Helper()
	plan, err := decode.Compile(o)
	if err != nil {
		tb.Fatal(err)
	}
	return plan.NewDecoder()
}

// rowsOf prints a block, with | between rows.
func rowsOf(tb testing.TB, block *column.Block) string {
	tb.Helper()
	var rows []string
	for _, c := range block.Columns {
		if c.Rows() != block.Rows() || c.Absent != nil && c.Absent.Rows() != c.Rows() || !isWhole(c) {
			tb.Fatalf("column %s is out of step with the block's %d rows", c.Name, block.Rows())
		}
	}
	for row := range block.Rows() {
		rows = append(rows, cells(block.Columns, row, " "))
	}
	return strings.Join(rows, " | ")
}

// isWhole reports whether the columns inside c hold what its rows need, and nothing else.
func isWhole(c *column.Column) bool {
	for _, elem := range c.Elems() {
		want := 0
		for row := range c.Rows() {
			switch c.Kind() {
			case chtype.Tuple:
				want++
			case chtype.Variant, chtype.Dynamic:
				if !c.IsNull(row) {
					if member, place := c.Member(row); member == elem && place == want {
						want++
					}
				}
			default:
				_, want = c.Span(row)
			}
		}
		if elem.Rows() != want || !isWhole(elem) {
			return false
		}
	}
	return true
}

func cells(columns []*column.Column, row int, separator string) string {
	var texts []string
	for _, c := range columns {
		texts = append(texts, cell(c, row))
	}
	return strings.Join(texts, separator)
}

// cell prints times in UTC, and Decimals and Enums as the integers that they are stored as.
func cell(c *column.Column, row int) string {
	switch kind := c.Kind(); {
	case c.Absent != nil && c.Absent.Raw(row)[0] == 1:
		return "DEFAULT"
	case c.IsNull(row):
		return "NULL"
	case kind == chtype.Variant || kind == chtype.Dynamic:
		member, place := c.Member(row)
		return member.Kind().String() + " " + cell(member, place)
	case kind == chtype.JSON:
		return string(c.Raw(row))
	case kind == chtype.Tuple:
		return "(" + cells(c.Elems(), row, ",") + ")"
	case len(c.Elems()) > 0:
		var items []string
		for item, to := c.Span(row); item < to; item++ {
			items = append(items, cells(c.Elems(), item, ":"))
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	raw := c.Raw(row)
	reversed := slices.Clone(raw)
	slices.Reverse(reversed)
	n := new(big.Int).SetBytes(reversed)
	signed := []chtype.Kind{chtype.Decimal, chtype.Date32, chtype.DateTime64, chtype.Enum8, chtype.Enum16, chtype.Time, chtype.Time64, chtype.Interval}
	if (c.Kind().IsSigned() || slices.Contains(signed, c.Kind())) && reversed[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	switch c.Kind() {
	case chtype.String, chtype.FixedString:
		return "'" + string(raw) + "'"
	case chtype.UUID, chtype.IPv6:
		return hex.EncodeToString(raw)
	case chtype.Float32:
		return fmt.Sprint(math.Float32frombits(uint32(n.Uint64())))
	case chtype.BFloat16:
		return fmt.Sprint(math.Float32frombits(uint32(n.Uint64()) << 16))
	case chtype.Float64:
		return fmt.Sprint(math.Float64frombits(n.Uint64()))
	case chtype.Date, chtype.Date32:
		return time.Unix(n.Int64()*86400, 0).UTC().Format(time.DateOnly)
	case chtype.DateTime, chtype.DateTime64:
		ticks := int64(math.Pow10(c.Type.Unwrap().Scale))
		return time.Unix(n.Int64()/ticks, n.Int64()%ticks*(1e9/ticks)).UTC().Format("2006-01-02T15:04:05.999999999")
	default:
		return n.String()
	}
}

// outcome decodes a record and prints its rows, or "!column: cause".
func outcome(tb testing.TB, decoder *decode.Decoder, r *kgo.Record) string {
	tb.Helper()
	decoder.Reset()
	refusal := decoder.Decode(r)
	rows := rowsOf(tb, decoder.Block())
	if refusal == nil {
		return rows
	}
	if rows != "" {
		tb.Fatalf("a refused record left the rows %s", rows)
	}
	return "!" + refusal.Column + ": " + refusal.Cause
}

// expect checks pairs of a record and its outcome. Of a refusal, "!" and any part
// will do. Every record is read twice, since the decoder learns from the first time.
func expect(t *testing.T, o decode.Options, pairs ...string) {
	t.Helper()
	decoder := compile(t, o)
	for pair := range slices.Chunk(pairs, 2) {
		for _, padding := range []string{"", "", strings.Repeat("\n", 32)} {
			got := outcome(t, decoder, &kgo.Record{Value: []byte(pair[0] + padding)})
			if part, refused := strings.CutPrefix(pair[1], "!"); refused && strings.HasPrefix(got, "!") && strings.Contains(got, part) {
				continue
			}
			if got != pair[1] {
				t.Errorf("%s: %.200q\n got %.200s\nwant %s", o.Columns[0].Type, pair[0], got, pair[1])
				break
			}
		}
	}
}
