package integration

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// weightedCluster serves the weights 1:2:5 as "main", and 1:1 as "even".
func weightedCluster(t *testing.T) *testcluster.Cluster {
	t.Helper()
	return testcluster.New(t, withKfake(testcluster.Options{
		Weights: []uint32{1, 2, 5},
		Layouts: []testcluster.Layout{{Name: "even", Weights: []uint32{1, 1}}},
	}))
}

// comparePlacement moves a data set through chute and through a twin Distributed
// table, once for each key and cluster, and expects equal local tables.
func comparePlacement(t *testing.T, cluster *testcluster.Cluster, data dataset.Dataset, clusters, shardingKeys []string) *scenario {
	t.Helper()
	s := newScenario(t, cluster, 4)
	s.must(s.broker.ProduceValues(t.Context(), s.name, data.Records))
	var mapping map[string]any
	s.must(yaml.Unmarshal([]byte(data.Mapping()), &mapping))
	for _, table := range []string{"local", "twin_local"} {
		s.exec(fmt.Sprintf("CREATE TABLE @.%s (%s) ENGINE = %s", table, data.Structure(), s.engine(table, data.Layout)), "SYSTEM STOP MERGES @."+table)
	}
	for _, name := range clusters {
		for i, key := range shardingKeys {
			s.exec("TRUNCATE @.local", "TRUNCATE @.twin_local",
				fmt.Sprintf("CREATE OR REPLACE TABLE @.events AS @.local ENGINE = Distributed(%s, @, local, %s)", name, key),
				fmt.Sprintf("CREATE OR REPLACE TABLE @.twin AS @.local ENGINE = Distributed(%s, @, twin_local, %s)", name, key))
			chute := s.start(keys{"pipeline.group": fmt.Sprint(s.name, name, i), "pipeline.columns": mapping})
			s.must(data.Insert(t.Context(), cluster.Nodes[0], s.name+".twin"))
			s.await("all rows of key "+key, func() bool {
				stored, _ := chute.Metric(t.Context(), "chute_records_total")
				return int(stored) == data.Rows
			})
			chute.Kill()
			const digest = "SELECT count(), sum(cityHash64(toString(tuple(*)))) FROM @."
			got, want := cluster.MustQuery(t, s.sql(digest+"local")), cluster.MustQuery(t, s.sql(digest+"twin_local"))
			if !slices.Equal(got, want) {
				t.Errorf("cluster %s, key %s: the shards hold %q, and through the Distributed table %q", name, key, got, want)
			}
		}
	}
	return s
}

func TestRowsLandWhereTheDistributedTablePutsThem(t *testing.T) {
	t.Parallel()
	cluster, both := weightedCluster(t), []string{"even", "main"}

	t.Run("flights", func(t *testing.T) {
		flights, err := dataset.Flights(t.Context())
		testcluster.Check(t, err)
		if !fullSize() {
			flights = flights.First(30_000)
		}
		comparePlacement(t, cluster, flights, both, []string{
			"delay", "distance", "intHash64(delay)", "intHash64(date)", "cityHash64(origin)", "cityHash64(origin, destination, date, delay)",
		})
	})

	t.Run("earthquakes", func(t *testing.T) {
		earthquakes, err := dataset.Earthquakes(t.Context())
		testcluster.Check(t, err)
		s := comparePlacement(t, cluster, earthquakes, both, []string{
			"tz", "significance", "intHash64(tz)", "cityHash64(id)", "cityHash64(time, magnitude_type, longitude, tz)",
		})
		s.expect("SELECT count(), countIf(felt IS NULL), countIf(alert IS NULL), countIf(toUnixTimestamp64Milli(time) % 1000 != 0) > 1000, toDate(min(time)) FROM @.events",
			"1707\t1580\t1695\t1\t2018-01-31")
	})

	t.Run("negative keys of every width", func(t *testing.T) {
		var shardingKeys []string
		data := dataset.Dataset{Layout: "ORDER BY tuple()", Rows: 2000}
		for _, bits := range []int{8, 16, 32, 64} {
			name := fmt.Sprint("i", bits)
			data.Columns = append(data.Columns, dataset.Field{Name: name, Type: fmt.Sprint("Int", bits)})
			shardingKeys = append(shardingKeys, name, "intHash64("+name+")", "cityHash64("+name+")")
		}
		data.Records = func(yield func([]byte) bool) {
			random := rand.New(rand.NewPCG(1, 2))
			for i := range data.Rows {
				n := append([]int64{math.MinInt64, math.MaxInt64, -1, 0}, int64(random.Uint64()))[min(i, 4)]
				if !yield(fmt.Appendf(nil, `{"i8":%d,"i16":%d,"i32":%d,"i64":%d}`, n>>56, n>>48, n>>32, n)) {
					return
				}
			}
		}
		// Eight slots divide every power of two, so they would hide a wrong width; seven do not.
		s := comparePlacement(t, cluster, data, both, shardingKeys)
		s.must(cluster.Redefine(t.Context(), testcluster.Layout{Name: "main", Weights: []uint32{1, 2, 4}}))
		comparePlacement(t, cluster, data, []string{"main"}, []string{"i8", "i16", "i32", "i64"})
	})
}

func TestRandSpreadsByWeight(t *testing.T) {
	t.Parallel()
	cluster := weightedCluster(t)
	for name, shares := range map[string][]float64{"main": {1. / 8, 2. / 8, 5. / 8}, "even": {.5, .5, 0}} {
		const rows = 80_000
		s := newScenario(t, cluster, 3)
		s.createNumberedTables()
		s.exec("CREATE OR REPLACE TABLE @.events AS @.local ENGINE = Distributed(" + name + ", @, local, rand())")
		s.produce(rows)
		s.start()
		s.awaitCommitted()
		s.expect("SELECT count(), uniqExact(id) FROM @.events", "80000\t80000")
		for i, text := range cluster.MustQuery(t, s.sql("SELECT count() FROM @.local")) {
			// Six standard deviations.
			if count, _ := strconv.ParseFloat(text, 64); math.Abs(count-shares[i]*rows) > 6*math.Sqrt(rows*shares[i]*(1-shares[i])) {
				t.Errorf("cluster %s: shard %d holds %s of %d rows", name, i+1, strings.TrimSpace(text), rows)
			}
		}
	}
}
