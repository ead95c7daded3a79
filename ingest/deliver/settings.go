package deliver

import (
	"strconv"
	"time"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
)

const (
	// receiveTimeout makes the server drop an insert whose sender froze after
	// the last check, long before the token leaves the deduplication window.
	receiveTimeout = 30 * time.Second
	quorumTimeout  = 10 * time.Second
	// insertTimeout also stops a server that thaws with an old insert in its socket.
	insertTimeout    = 5 * time.Minute
	syncTimeout      = 5 * time.Second
	rehearsalTimeout = 30 * time.Second
	// keeperRetryPause is the longest that the server waits between its attempts on Keeper.
	keeperRetryPause = time.Second
	// The server warns of a row count above 2^32.
	aboveAnyBlock = "4294967296"
)

// pinnedSettings are those for which other values double or lose rows, or hide
// the server's answer.
func pinnedSettings(token, quorum string) map[string]string {
	return map[string]string{
		"async_insert":                                       "0",
		"insert_deduplicate":                                 "1",
		"deduplicate_insert":                                 "enable",
		"deduplicate_insert_select":                          "enable_even_for_bad_queries",
		"insert_deduplication_token":                         token,
		"deduplicate_blocks_in_dependent_materialized_views": "1",
		"materialized_views_ignore_errors":                   "0",
		// The token covers one block, so the server may not cut it.
		"use_strict_insert_block_limits": "0",
		"min_insert_block_size_rows":     aboveAnyBlock,
		"min_insert_block_size_bytes":    aboveAnyBlock + "000",
		"max_insert_threads":             "1",
		"insert_quorum":                  quorum,
		"insert_quorum_parallel":         "1",
		"insert_quorum_timeout":          milliseconds(quorumTimeout),
		"send_profile_events":            "1",
		"receive_timeout":                seconds(receiveTimeout),
		"max_execution_time":             seconds(insertTimeout),
		"timeout_overflow_mode":          "throw",
		// A server that gives up asking Keeper whether a commit went through shows
		// the part for five more minutes, beside the one that chute's retry stores.
		"insert_keeper_max_retries":          strconv.Itoa(int(insertTimeout / keeperRetryPause)),
		"insert_keeper_retry_max_backoff_ms": milliseconds(keeperRetryPause),
		// These would drop rows from input() and from views, without an error.
		"limit":  "0",
		"offset": "0",
		// Its error has the code of "too many parts", which waiting would never cure.
		"max_partitions_per_insert_block": "0",
		// chute sends the MATERIALIZED columns that a replay must repeat.
		"insert_allow_materialized_columns": "1",
		// Times in the typed paths of a JSON column are sent as ISO text.
		"date_time_input_format": "best_effort",
	}
}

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
	pinned := pinnedSettings(token, quorum)
	if c.Window > 0 && c.Window < insertTimeout {
		// An abandoned insert must end before the token of its retry is forgotten.
		pinned["max_execution_time"] = seconds(max(c.Window, receiveTimeout))
		pinned["receive_timeout"] = seconds(min(max(c.Window/3, syncTimeout), receiveTimeout))
	}
	return chconn.Settings{Required: c.Settings, IfKnown: pinned, IfAllowed: typePermits()}
}

// IsPinned reports whether chute sets an INSERT setting itself.
func IsPinned(name string) bool {
	_, pinned := pinnedSettings("", "")[name]
	return pinned
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
