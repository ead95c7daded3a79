package decode_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode"
	"github.com/chute-ingest/chute/ingest/decode/csvrow"
)

const (
	eventColumns = "event_id UInt64; event_time DateTime64(3); tenant_id UInt32; user_id UInt64; session_id UUID; " +
		"event LowCardinality(String); country LowCardinality(String); device LowCardinality(String); " +
		"url String; user_agent String; status UInt16; duration_ms UInt32; amount Float64; tags Array(String)"
)

func eventFields(random *rand.Rand) []string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	return []string{
		fmt.Sprintf(`"event_id":%d`, 1e6+random.IntN(3e6)),
		fmt.Sprintf(`"event_time":"2024-04-02 03:%02d:%02d.%03d"`, random.IntN(60), random.IntN(60), random.IntN(1000)),
		fmt.Sprintf(`"tenant_id":%d`, random.IntN(1000)),
		fmt.Sprintf(`"user_id":%d`, random.IntN(5e6)),
		fmt.Sprintf(`"session_id":"%08x-%04x-4000-8000-%012x"`, random.Uint32(), random.IntN(1<<16), random.Int64N(1<<48)),
		fmt.Sprintf(`"event":%q`, pick("page_view", "click", "purchase", "add_to_cart", "search")),
		fmt.Sprintf(`"country":%q`, pick("US", "DE", "FR", "BR", "IN", "JP", "GB", "NL")),
		fmt.Sprintf(`"device":%q`, pick("desktop", "mobile", "tablet")),
		fmt.Sprintf(`"url":"https://shop.example.com/catalog/item/%d?ref=campaign-%d"`, random.IntN(1e6), random.IntN(100)),
		fmt.Sprintf(`"user_agent":"Mozilla/5.0 (%s) AppleWebKit/537.36 Chrome/124.0"`,
			pick("Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "X11; Linux x86_64")),
		`"status":` + pick("200", "200", "200", "404", "500"),
		fmt.Sprintf(`"duration_ms":%d`, random.IntN(5000)),
		fmt.Sprintf(`"amount":%.2f`, random.Float64()*500),
		fmt.Sprintf(`"tags":[%q,%q]`, pick("new", "sale", "promo"), pick("a", "beta", "web")),
	}
}

// workload is in JSON, unless its name ends with csv or tsv.
type workload struct {
	name, columns string
	fields        func(*rand.Rand) []string
}

// lineOf spells fields as the server would in CSV or TSV.
func lineOf(fields []string, f csvrow.Format) string {
	cells := make([]string, len(fields))
	for i, field := range fields {
		_, cells[i], _ = strings.Cut(field, ":")
		if cells[i][0] == '[' {
			cells[i] = `"` + strings.ReplaceAll(cells[i], `"`, "'") + `"`
		}
		if f.TSV {
			cells[i] = strings.Trim(cells[i], `"`)
		}
	}
	if f.TSV {
		return strings.Join(cells, "\t")
	}
	return strings.Join(cells, ",")
}

func workloads() []workload {
	var wide []string
	for i := range 200 {
		wide = append(wide, fmt.Sprintf("attribute_%d %s", i, []string{"UInt32", "String", "Nullable(Float64)", "LowCardinality(String)"}[i%4]))
	}
	wideFields := func(random *rand.Rand) (fields []string) {
		for i := range wide {
			n := strconv.Itoa(random.IntN(1e4))
			fields = append(fields, fmt.Sprintf(`"attribute_%d":%s`, i, []string{n, `"text ` + n + `"`, n + ".5", `"kind ` + n[:1] + `"`}[i%4]))
		}
		return fields
	}
	return []workload{
		{"events", eventColumns, eventFields},
		{"events csv", eventColumns, eventFields},
		{"events tsv", eventColumns, eventFields},
		{"200 columns", strings.Join(wide, "; "), wideFields},
		{"200 columns csv", strings.Join(wide, "; "), wideFields},
		{"200 columns tsv", strings.Join(wide, "; "), wideFields},
		{"open types", "j JSON(n UInt8); d Dynamic; l Dynamic; v Variant(Array(UInt8), Int64, String); c Time", func(random *rand.Rand) []string {
			return []string{fmt.Sprintf(`"j":{"n":%d,"a":{"b":"text","c":[1.5]}},"d":"text","l":{"x":[%[1]d,"a"]},"v":[%[1]d],"c":"01:02:03"`, random.IntN(200))}
		}},
		{"changing order", eventColumns, func(random *rand.Rand) []string {
			fields := eventFields(random)
			random.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
			return fields
		}},
		{"escapes", eventColumns, func(random *rand.Rand) []string {
			fields := eventFields(random)
			for i := range fields {
				fields[i] = strings.NewReplacer("/", `\/`, "shop", `\u0448\u043e\u043f`).Replace(fields[i])
			}
			return fields
		}},
		{"mostly unread", "user_id UInt64; amount Float64", eventFields},
		{"200 sparse columns", strings.Join(wide, "; "), func(random *rand.Rand) (fields []string) {
			for i := random.IntN(20); i < 200; i += 1 + random.IntN(20) {
				fields = append(fields, fmt.Sprintf(`"attribute_%d":"%d"`, i, random.IntN(100)))
			}
			return fields
		}},
		{
			"other types",
			"d Decimal(18, 4); t DateTime('Europe/Berlin'); e DateTime64(6); ip IPv6; k Enum8('a' = 1, 'b' = 2); b Bool; f FixedString(40); " +
				"m Map(String, Int128); p Tuple(x Float32, y Float64); day Date; n UInt8 DEFAULT; topic String <- @topic; h Map(String, String) <- @headers",
			func(random *rand.Rand) []string {
				return []string{
					fmt.Sprintf(`"d":%.3f,"t":"2024-%02d-01T10:00:00","e":1712030340.072,"ip":"2001:db8::1"`, random.Float64(), 1+random.IntN(12)),
					fmt.Sprintf(`"k":"b","b":true,"f":"abc","m":{"a":-1},"P":{"y":%v,"x":1e-3},"day":"2024-04-02"`, random.Float64()),
				}
			},
		},
	}
}

// pipeline returns a function that decodes stagedRows records and gathers them into two
// shards. It has run often enough for every buffer to have its full size.
func (w workload) pipeline(tb testing.TB, stagedRows int) func() {
	options := optionsOf(tb, w.columns)
	spell := func(fields []string) string { return "{" + strings.Join(fields, ",") + "}" }
	if f := (csvrow.Format{TSV: strings.HasSuffix(w.name, " tsv")}); f.TSV || strings.HasSuffix(w.name, " csv") {
		options.Format, spell = f, func(fields []string) string { return lineOf(fields, f) }
	}
	decoder := compile(tb, options)
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]kgo.Record, stagedRows)
	var picks [2][]uint32
	for i := range records {
		records[i] = kgo.Record{Topic: "events", Value: []byte(spell(w.fields(random)))}
		shard := random.IntN(2)
		picks[shard] = append(picks[shard], uint32(i))
	}
	shards := [2]*column.Block{compile(tb, options).Block(), compile(tb, options).Block()}
	run := func() {
		decodeAll(tb, decoder, records)
		for shard, block := range shards {
			if block.Rows() > 16*stagedRows {
				block.Reset()
			}
			for i, c := range block.Columns {
				c.AppendRows(decoder.Block().Columns[i], picks[shard])
			}
		}
	}
	for range 40 {
		run()
	}
	return run
}

func decodeAll(tb testing.TB, decoder *decode.Decoder, records []kgo.Record) {
	decoder.Reset()
	for i := range records {
		if refusal := decoder.Decode(&records[i]); refusal != nil {
			tb.Fatalf("%+v", refusal)
		}
	}
}

func BenchmarkDecodeAndGather(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			const stagedRows = 2048
			run := w.pipeline(b, stagedRows)
			// On a busy machine the best round says more than the mean.
			best := time.Hour
			for b.Loop() {
				start := time.Now()
				run()
				best = min(best, time.Since(start))
			}
			b.ReportMetric(float64(best.Nanoseconds())/stagedRows, "best-ns/row")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*stagedRows), "ns/row")
		})
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	for _, w := range workloads() {
		t.Run(w.name, func(t *testing.T) {
			const stagedRows = 128
			run := w.pipeline(t, stagedRows)
			if allocations := testing.AllocsPerRun(5, run); allocations != 0 {
				t.Errorf("%v allocations for %d rows", allocations, stagedRows)
			}
		})
	}
}
