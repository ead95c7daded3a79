package dataset

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }

// stores asserts what the server holds after it has parsed the data set.
func stores(t *testing.T, d Dataset, answers map[string]string) {
	t.Helper()
	node := testcluster.New(t, testcluster.Options{}).Nodes[0]
	node.MustExec(t, "CREATE TABLE t ("+d.Structure()+") ENGINE = MergeTree "+d.Layout)
	testcluster.Check(t, d.Insert(t.Context(), node, "t"))
	for sql, want := range answers {
		if got := node.MustQuery(t, sql); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", sql, got, want)
		}
	}
}

func TestFlightsFitTheirColumns(t *testing.T) {
	flights, err := Flights(t.Context())
	testcluster.Check(t, err)
	if flights.Rows != 3_000_000 {
		t.Errorf("%d flights", flights.Rows)
	}
	stores(t, flights, map[string]string{
		"SELECT count(), min(delay), max(delay), max(distance), min(date), max(date) FROM t": "3000000\t-1116\t1688\t4962\t2001-01-01 00:01:00\t2001-07-01 00:00:00",
	})
}

func TestEarthquakesKeepNullsAndMilliseconds(t *testing.T) {
	earthquakes, err := Earthquakes(t.Context())
	testcluster.Check(t, err)
	stores(t, earthquakes, map[string]string{
		"SELECT count(), countIf(felt > 0) > 0, countIf(alert = 'green') > 0 FROM t": "1707\t1\t1",
		"SELECT * FROM t WHERE id = 'ci37868143'": "ci37868143\t2018-02-07 01:26:13.840\t2018-02-07 01:29:56.303\t2\tml\t" +
			"4km W of Castaic, CA\t\\N\t\\N\t-480\t62\t-118.6671667\t34.4945\t26.49",
	})
}

func TestEventsHaveTheBenchmarksShape(t *testing.T) {
	events := Events(1, 10_000)
	if mean := len(bytes.Join(slices.Collect(events.Records), nil)) / events.Rows; mean < 410 || mean > 430 {
		t.Errorf("records have %d bytes on average, want about 420", mean)
	}
	stores(t, events, map[string]string{
		"SELECT uniqExact(event_id), uniqExact(session_id), uniqExact(user_agent), groupUniqArray(length(tags)) FROM t": "10000\t10000\t3\t[2]",
		"SELECT round(avg(length(url)), -1), round(avg(length(user_agent)) / 5) * 5, round(max(user_id), -5) FROM t":    "60\t75\t5000000",
	})
}

func TestWideHas200ColumnsAndFewNulls(t *testing.T) {
	stores(t, Wide(1, 1000), map[string]string{
		"SELECT count() FROM system.columns WHERE database = currentDatabase() AND table = 't'": "200",
		"SELECT count(), round(avg(note_22 IS NULL), 1), min(delta_19) < 0 FROM t":              "1000\t0.1\t1",
	})
}

func TestEventsDependOnTheSeedAlone(t *testing.T) {
	same := func(a, b Dataset) bool {
		return a.Rows == b.Rows && slices.EqualFunc(slices.Collect(a.Records), slices.Collect(b.Records), bytes.Equal)
	}
	if !same(Events(1, 100).First(10), Events(1, 10)) {
		t.Error("one seed gave different records")
	}
	if same(Events(1, 10), Events(2, 10)) {
		t.Error("two seeds gave the same records")
	}
}

func TestShapesAreWhatTheirNamesSay(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{}).Nodes[0]
	for _, c := range []struct {
		data        Dataset
		query, want string
	}{
		{Small(1, 1000), "round(avg(length(line)), -1) FROM lines", "60"},
		{Sparse(1, 1000), "round(avg(length(JSONExtractKeys(line)))), length(groupUniqArrayArray(JSONExtractKeys(line))) FROM lines", "15\t200"},
		{Shuffled(1, 1000), "uniqExact(JSONExtractKeys(line)), uniqExact(arraySort(JSONExtractKeys(line))) FROM lines", "1000\t1"},
		{Defaults(1, 1000), "round(avg(country = 'ZZ'), 1), round(avg(endsWith(url, event) AND url NOT LIKE '%?%'), 1) FROM t", "0.5\t0.5"},
		{Escapes(1, 1000), `round(avg(length(message) + length(trace)), -3), max(hasAll(splitByChar(' ', trace), ['café', '"order"', '\n\tat'])) FROM t`, "2000\t1"},
		{Collections(1, 1000), "min(length(labels)), max(length(labels)), max(length(arrayFlatten(spans))) > 10 FROM t", "0\t8\t1"},
	} {
		node.MustExec(t, "CREATE OR REPLACE TABLE t ("+c.data.Structure()+") ENGINE = Memory")
		node.MustExec(t, "CREATE OR REPLACE TABLE lines (line String) ENGINE = Memory")
		var lines bytes.Buffer
		testcluster.Check(t, c.data.WriteLines(&lines, 0, c.data.Rows))
		testcluster.Check(t, node.Insert(t.Context(), "INSERT INTO lines FORMAT LineAsString", &lines))
		testcluster.Check(t, c.data.Insert(t.Context(), node, "t"))
		if got := node.MustQuery(t, "SELECT "+c.query); got != c.want {
			t.Errorf("%s: got %q, want %q", c.data.Name, got, c.want)
		}
	}
}
