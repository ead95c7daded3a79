package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// realisticRecords fill keysRealisticColumns. Each has its number in n.
func realisticRecords(count int) []string {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	records := make([]string, count)
	for n := range records {
		bits, instant := random.Uint64(), time.Unix(1_600_000_000+random.Int64N(200_000_000), 0).UTC()
		name := pick("Ada", "bo", "Çelik ", "", "a much longer name than most") + fmt.Sprint(random.IntN(50))
		records[n] = fmt.Sprintf(`{"n":%d,"user_id":%d,"tenant_id":%d,"account":%d,"delta":%d,"tiny":%d,"small":%d,"active":%t,`+
			`"name":%q,"email":" %[9]s@Example.org","digits":%q,"country":%q,"code":%q,"session":"%08x-1234-4abc-8def-%012x",`+
			`"ip":"10.%d.%d.7","ip6":"2001:db8::%x","kind":%q,"price":%d.%02d,"ratio":%d.25,"day":%q,"ts":%q,"at":"%[24]s.123",`+
			`"parent":%s,"referrer":%s,"tags":[%[9]q,"x"],"labels":{"service":%[9]q},"place":{"region":%[11]q,"zone":%[16]d}%[27]s}`,
			n, bits>>random.IntN(60), random.IntN(9), int32(bits), int64(bits), int8(bits>>8), int16(bits>>16), bits&1 == 0,
			name, pick("12", "9000000001", "x", ""), pick("US", "DE", "FR", "JP"), pick("ab", "CD"), uint32(bits), bits>>16,
			uint8(bits), uint8(bits>>8), uint16(bits), pick("view", "click", "refund"), random.IntN(2000)-1000, random.IntN(100), random.IntN(99),
			instant.Format(time.DateOnly), instant.Format(time.DateTime), instant.Add(12*time.Hour-time.Duration(instant.Hour())*time.Hour).Format(time.DateTime),
			pick("null", fmt.Sprint(bits>>3)), pick("null", `"`+name+`"`), pick("", `,"owner":5,"source":"app","ts_day":"2020-02-29"`))
	}
	return records
}

func TestRealisticKeysPlaceRowsAsDistributedInsertsDo(t *testing.T) {
	t.Parallel()
	const rows = 300
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Weights: []uint32{1, 2, 4}})), 1)
	columns := "n UInt32, _topic String, " + strings.ReplaceAll(strings.Join(keysRealisticColumns(), ", "), "|", " ")
	records := realisticRecords(rows)
	s.send(records...)
	config, _, _ := strings.Cut(s.config(keys{"memory_limit": "4GiB"}), "pipelines:")
	config += "pipelines:\n"
	shardingKeys := keysRepeatable()
	for i, key := range shardingKeys {
		s.exec(fmt.Sprintf("CREATE TABLE @.local%d (%s) ENGINE = %s", i, columns, s.engine("", "ORDER BY n")))
		s.query(fmt.Sprintf("CREATE TABLE @.events%d AS @.local%[1]d ENGINE = Distributed(main, @, local%[1]d, %s)", i, key))
		s.must(s.cluster.Nodes[0].Insert(t.Context(), s.sql(fmt.Sprintf("INSERT INTO @.events%d FORMAT JSONEachRow", i)), strings.NewReader(strings.Join(records, "\n"))))
		config += s.sql(fmt.Sprintf("  - {name: key%d, topics: @, table: @.events%[1]d, initial_offset: earliest, batch: {max_wait: 100ms}}\n", i))
	}
	chute := s.startWith(testcluster.ChuteOptions{Config: config})
	s.await("every pipeline", func() bool {
		if stopped, _ := chute.Metric(t.Context(), "chute_pipeline_state", `state="stopped"`); stopped > 0 {
			t.Fatal("a pipeline has stopped")
		}
		stored, _ := chute.Metric(t.Context(), "chute_records_total")
		return int(stored) == rows*len(shardingKeys)
	})
	for i, key := range shardingKeys {
		// Only chute fills _topic. Each record must be on one shard, once from each writer.
		got := s.query(fmt.Sprintf(`SELECT count(), countIf(writers = 2 AND copies = 2) FROM (
			SELECT uniqExact(_topic) AS writers, count() AS copies FROM @.events%d GROUP BY n, _shard_num)`, i))
		if want := fmt.Sprintf("%d\t%[1]d", rows); got != want {
			t.Errorf("key %s: got %q, want %q", key, got, want)
		}
	}
}
