package integration

import (
	"fmt"
	"maps"
	"strings"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
)

// pinCase shows the harm that settings do to a block of 200 rows that is sent
// twice, and that chute's own settings prevent it.
type pinCase struct {
	name     string
	query    string
	layout   string
	view     string
	settings map[string]string
	// retry holds more settings for the second send.
	retry map[string]string
	// harm and safe are outcomes; safe is that of a plain duplicate unless given.
	harm, safe string
}

func pinCases() []pinCase {
	type set = map[string]string
	const copyView = "SELECT id FROM @.local"
	legacy := func(name string) set { return set{"deduplicate_insert": "backward_compatible_choice", name: "0"} }
	return []pinCase{
		// Only a server with a queue for such inserts answers before it has stored them.
		{name: "async_insert",
			settings: set{"async_insert": "1", "wait_for_async_insert": "0", "async_insert_use_adaptive_busy_timeout": "0", "async_insert_busy_timeout_ms": "600000"}},
		{name: "insert_deduplicate", settings: legacy("insert_deduplicate"), harm: "stored stored rows=400"},
		{name: "deduplicate_insert", settings: set{"deduplicate_insert": "disable"}, harm: "stored stored rows=400"},
		{name: "deduplicate_insert_select", query: selectInsert, settings: set{"deduplicate_insert_select": "disable"}, harm: "stored stored rows=400"},
		{name: "use_strict_insert_block_limits", harm: "stored duplicate rows=350",
			retry: set{"use_strict_insert_block_limits": "1", "max_insert_block_size": "50", "min_insert_block_size_rows": "50"}},
		{name: "min_insert_block_size_rows", view: "SELECT local.id AS id FROM @.local GROUP BY id", harm: "stored duplicate rows=200 view=349", safe: "stored duplicate rows=200 view=200",
			retry: set{"max_block_size": "50", "min_insert_block_size_rows": "1", "min_insert_block_size_bytes": "1"}},
		{name: "deduplicate_blocks_in_dependent_materialized_views", view: copyView, settings: set{"deduplicate_blocks_in_dependent_materialized_views": "0"},
			harm: "stored duplicate rows=200 view=400", safe: "stored duplicate rows=200 view=200"},
		{name: "materialized_views_ignore_errors", view: "SELECT local.id + throwIf(local.id = 7) AS id FROM @.local", settings: set{"materialized_views_ignore_errors": "1"},
			harm: "stored duplicate rows=200 view=0", safe: "395 395 "},
		{name: "send_profile_events", settings: set{"send_profile_events": "0"}, harm: "stored stored rows=200"},
		{name: "max_partitions_per_insert_block", layout: "PARTITION BY id % 3 ", settings: set{"max_partitions_per_insert_block": "2"}, harm: "252 252 rows=0"},
		{name: "limit", query: selectInsert, settings: set{"limit": "10"}, harm: "stored duplicate rows=10"},
		{name: "offset", query: selectInsert, settings: set{"offset": "10"}, harm: "stored duplicate rows=190"},
		{name: "limit in a view", view: copyView, settings: set{"limit": "10"}, harm: "stored duplicate rows=200 view=10", safe: "stored duplicate rows=200 view=200"},
	}
}

func (p pinCase) check(f serverFact) {
	if setting, _, _ := strings.Cut(p.name, " "); !f.hasSetting(setting) {
		f.Skip("this version has no such setting")
	}
	maps.DeleteFunc(p.settings, func(name, _ string) bool { return !f.hasSetting(name) })
	if p.safe == "" {
		p.safe = "stored duplicate rows=200"
	}
	if got := p.outcome(f, f.unpinned); p.harm != "" && got != p.harm {
		f.Errorf("unpinned: %q, not %q", got, p.harm)
	}
	f = newServerFact(f.T, f.cluster)
	if got := p.outcome(f, f.pinned); !strings.HasPrefix(got, p.safe) {
		f.Errorf("pinned: %q, not %q", got, p.safe)
	}
}

// outcome gives the two answers, and what the tables then hold.
func (p pinCase) outcome(f serverFact, send func(string, factInsert) (bool, error)) string {
	f.create(1, "local", p.layout+"ORDER BY id")
	if p.view != "" {
		f.createView(1, "target", p.view)
	}
	var words []string
	for _, retry := range []map[string]string{nil, p.retry} {
		settings := p.settings
		if retry != nil {
			settings = retry
		}
		switch duplicate, err := send(f.cluster.Nodes[0].DirectAddress(), factInsert{query: p.query, block: idRange(200), settings: settings}); {
		case err != nil:
			words = append(words, fmt.Sprint(chconn.Code(err)))
		case duplicate:
			words = append(words, "duplicate")
		default:
			words = append(words, "stored")
		}
	}
	words = append(words, "rows="+f.query("SELECT count() FROM @.local"))
	if p.view != "" {
		words = append(words, "view="+f.query("SELECT count() FROM @.target"))
	}
	return strings.Join(words, " ")
}
