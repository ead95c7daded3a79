package deliver

import (
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/internal/clickhouse/pinned"
)

// typePermits let the table's own types be named in input() and CAST. A profile may
// forbid one that no table needs, so they go only where they are allowed.
func typePermits() map[string]string {
	permits := map[string]string{}
	for _, name := range []string{
		"allow_suspicious_low_cardinality_types", "allow_suspicious_fixed_string_types", "allow_suspicious_variant_types",
		"allow_experimental_variant_type", "allow_experimental_dynamic_type", "allow_experimental_json_type",
		"allow_experimental_bfloat16_type", "allow_experimental_time_time64_type", "enable_time_time64_type", "allow_experimental_qbit_type",
		"allow_experimental_nullable_tuple_type", "enable_nullable_tuple_type",
	} {
		permits[name] = "1"
	}
	return permits
}

func (c ClickHouse) insertSettings(token, quorum string) chconn.Settings {
	return chconn.Settings{Required: c.Settings, IfKnown: pinned.Within(c.Window, token, quorum), IfAllowed: typePermits()}
}
