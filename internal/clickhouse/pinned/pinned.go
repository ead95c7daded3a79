// Package pinned has the settings that chute sets itself for every INSERT.
package pinned

import (
	"strconv"
	"time"
)

const (
	// receiveTimeout makes the server drop an insert whose sender froze after
	// the last check, long before the token leaves the deduplication window.
	receiveTimeout = 30 * time.Second
	quorumTimeout  = 10 * time.Second
	// InsertTimeout also stops a server that thaws with an old insert in its socket.
	InsertTimeout = 5 * time.Minute
	// SyncTimeout is how long a replica is given to catch up.
	SyncTimeout = 5 * time.Second
	// keeperRetryPause is the longest that the server waits between its attempts on Keeper.
	keeperRetryPause = time.Second
	// The server warns of a row count above 2^32.
	aboveAnyBlock = "4294967296"
)

// Settings are those for which other values double or lose rows, or hide
// the server's answer.
func Settings(token, quorum string) map[string]string {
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
		"receive_timeout":                Seconds(receiveTimeout),
		"max_execution_time":             Seconds(InsertTimeout),
		"timeout_overflow_mode":          "throw",
		// A server that gives up asking Keeper whether a commit went through shows
		// the part for five more minutes, beside the one that chute's retry stores.
		"insert_keeper_max_retries":          strconv.Itoa(int(InsertTimeout / keeperRetryPause)),
		"insert_keeper_retry_max_backoff_ms": milliseconds(keeperRetryPause),
		// These would drop rows from input() and from views, without an error.
		"limit":  "0",
		"offset": "0",
		// Its error has the code of "too many parts", which waiting would never cure.
		"max_partitions_per_insert_block": "0",
		// On 24.8 these cut a view's result, whose tokens would then differ in a retry. With 0 the two above hold.
		"min_insert_block_size_rows_for_materialized_views":  "0",
		"min_insert_block_size_bytes_for_materialized_views": "0",
		// chute sends the MATERIALIZED columns that a replay must repeat.
		"insert_allow_materialized_columns": "1",
		// Times in the typed paths of a JSON column are sent as ISO text.
		"date_time_input_format": "best_effort",
	}
}

// Within is Settings for tables that remember a token for window, if that is not 0.
func Within(window time.Duration, token, quorum string) map[string]string {
	settings := Settings(token, quorum)
	if window > 0 && window < InsertTimeout {
		// An abandoned insert must end before the token of its retry is forgotten.
		settings["max_execution_time"] = Seconds(max(window, receiveTimeout))
		settings["receive_timeout"] = Seconds(min(max(window/3, SyncTimeout), receiveTimeout))
	}
	return settings
}

// Has reports whether chute sets an INSERT setting itself.
func Has(name string) bool {
	_, pinned := Settings("", "")[name]
	return pinned
}

// Seconds spells a setting of time.
func Seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
