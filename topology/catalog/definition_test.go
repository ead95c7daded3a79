package catalog

import (
	"maps"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

func TestAnyNameSurvivesEveryDefinition(t *testing.T) {
	names := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.StringMatching("([,.()'`\"\\\\ ]|TO|AS|SETTINGS){1,6}"))
	rapid.Check(t, func(t *rapid.T) {
		name := chsql.Table{Database: names.Draw(t, "database"), Name: names.Draw(t, "table")}
		database, table := chsql.Literal(name.Database), chsql.Literal(name.Name)
		if got, err := chsql.ParseTable(name.SQL()); got != name {
			t.Fatalf("table: %q, %v", got, err)
		}
		key := "f([1, 2], " + table + ", (a, " + name.SQL() + "))"
		want := distribution{cluster: name.Name, local: name, key: key}
		if got, err := parseDistributed("Distributed(" + table + ", " + database + ", " + table + ", " + key + ", 'p') SETTINGS a = 1"); got != want {
			t.Fatalf("engine: %+v, %v", got, err)
		}
		if got, _, err := parseViewTarget("CREATE MATERIALIZED VIEW " + name.SQL() + " TO " + name.SQL() + " (`a` UInt8) AS SELECT 1"); got != name {
			t.Fatalf("view: %q, %v", got, err)
		}
		got, err := parseSettings("MergeTree ORDER BY SETTINGS TTL d GROUP BY k SET a = 1, b = 2 SETTINGS x = " + table + ", y = f(z = 1, w = 2)")
		if !maps.Equal(got, map[string]string{"x": name.Name, "y": "f(z = 1, w = 2)"}) {
			t.Fatalf("settings: %q, %v", got, err)
		}
	})
}

func TestAViewWithAnInnerTableHasNoTarget(t *testing.T) {
	for _, create := range []string{
		"CREATE MATERIALIZED VIEW a.TO (`d` Date) ENGINE = MergeTree ORDER BY d TTL d TO DISK 'cold' AS SELECT d FROM a.t",
		"CREATE MATERIALIZED VIEW a.v TO INNER UUID '1' (`d` Date) ENGINE = Log AS SELECT d AS TO FROM a.t",
	} {
		if target, found, err := parseViewTarget(create); found || err != nil {
			t.Errorf("%s: got %s, %v", create, target, err)
		}
	}
}

func TestZonesAreComparedByOffsetNotByName(t *testing.T) {
	for zones, same := range map[[2]string]bool{
		{"UTC", "Etc/UTC"}: true, {"America/New_York", "US/Eastern"}: true,
		{"UTC", "Europe/London"}: false, {"Europe/Berlin", "Europe/Paris"}: false,
	} {
		if _, err := commonZone([]*node{{zone: zones[0]}, {zone: zones[1]}}); (err == nil) != same {
			t.Errorf("%s: got %v", zones, err)
		}
	}
}

func TestAHugeWindowDoesNotWrap(t *testing.T) {
	s := store{table: &table{
		engine:     "ReplicatedMergeTree",
		engineFull: "ReplicatedMergeTree ORDER BY a SETTINGS replicated_deduplication_window_seconds = 18446744073709551615",
	}}
	if err := s.readWindow(map[string]string{replicatedWindow: "7"}); err != nil || s.windowParts != 7 || s.windowTime < 10*365*24*time.Hour {
		t.Errorf("got %d parts, %s, %v", s.windowParts, s.windowTime, err)
	}
}

func FuzzDefinitions(f *testing.F) {
	f.Add(`Distributed('{c}', '', 'l\'\x41', f(a, [1]), 'p') SETTINGS a = '1'`)
	f.Add("CREATE MATERIALIZED VIEW a.`v` TO a.t (`id` UInt64) AS SELECT 1")
	f.Add("`a``b`.\"c\"")
	f.Fuzz(func(t *testing.T, sql string) {
		_, _ = parseDistributed(sql)
		_, _ = parseSettings(sql)
		_, _, _ = parseViewTarget(sql)
		if name, err := chsql.ParseTable(sql); err == nil {
			if again, err := chsql.ParseTable(name.SQL()); again != name {
				t.Fatalf("%q became %q, %v", name, again, err)
			}
		}
	})
}
