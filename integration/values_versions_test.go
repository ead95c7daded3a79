package integration

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
)

// valuesSettings make a server of the version take every type that it has. The newest also reads floats and times exactly.
func valuesSettings(version string) string {
	return "allow_suspicious_low_cardinality_types = 1, allow_suspicious_variant_types = 1, " + map[string]string{
		testcluster.Unsupported: "allow_experimental_variant_type = 1, allow_experimental_dynamic_type = 1",
		testcluster.Oldest:      "allow_experimental_variant_type = 1, allow_experimental_dynamic_type = 1, allow_experimental_json_type = 1",
		testcluster.LongTerm:    "enable_time_time64_type = 1, output_format_binary_write_json_as_string = 1",
		testcluster.Newest:      "enable_nullable_tuple_type = 1, output_format_binary_write_json_as_string = 1, precise_float_parsing = 1, date_time_input_format = 'best_effort'",
	}[version]
}

// createWithAnyType runs statements in a session with valuesSettings. In a SETTINGS clause, 24.8 takes them for the engine's.
func createWithAnyType(t testing.TB, node *testcluster.Node, statements ...string) {
	t.Helper()
	conn, err := chconn.Dial(t.Context(), node.DirectAddress(), chconn.Options{User: "default"})
	testcluster.Check(t, err)
	defer conn.Close()

	for _, statement := range append([]string{"USE default", "SET " + valuesSettings(node.Version)}, statements...) {
		testcluster.Check(t, conn.Exec(t.Context(), statement, nil))
	}
}

// hasType reports whether chute can store a type in that version.
func hasType(version, typeName string) bool {
	const newest = `QBit|Geometry|Nullable\(Tuple`
	lacking := map[string]string{testcluster.Oldest: newest + `|JSON|BFloat16|\bTime`, testcluster.LongTerm: newest + `|JSON\(.*\b(Time|Variant)`}[version]
	return lacking == "" || !regexp.MustCompile(lacking).MatchString(typeName)
}

func (s *scenario) version() string { return s.cluster.Nodes[0].Version }

// createTablesOfAnyType is createTables for types that need a setting. Only the
// statements get it, so that chute has to bring its own.
func (s *scenario) createTablesOfAnyType(columns, key string) {
	s.Helper()
	for _, node := range s.cluster.Nodes {
		createWithAnyType(s, node,
			s.sql(fmt.Sprintf("CREATE TABLE @.local (%s) ENGINE = %s", columns, s.engine("local", "ORDER BY id"))),
			s.sql(fmt.Sprintf("CREATE TABLE @.events AS @.local ENGINE = Distributed(main, @, local, %s)", key)))
	}
}
