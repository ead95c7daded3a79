package lab

import (
	"context"
	"fmt"
	"strings"

	"github.com/chute-ingest/chute/integration/lab/servers"
)

// store is where a run's rows end up: tables, or a counting sink.
type store interface {
	// reference has ClickHouse parse and place one lap, and sums up each shard.
	reference(ctx context.Context) ([]content, error)
	// reset leaves nothing of an earlier run, neither rows nor deduplication tokens.
	reset(ctx context.Context, merges bool) error
	count(ctx context.Context, p place) (int, error)
	content(ctx context.Context, p place) (content, error)
	parts(ctx context.Context) (int, error)
}

// place is one copy of one shard's rows.
type place struct{ pipeline, shard, replica int }

func (s *testbed) places() (all []place) {
	for pipeline := range s.workload.pipelines {
		for shard := range s.shards {
			replicas := 1
			if s.sink == nil {
				replicas = len(s.servers.Shards[shard])
			}
			for replica := range replicas {
				all = append(all, place{pipeline, shard, replica})
			}
		}
	}
	return all
}

// table is a pipeline's Distributed table.
func (s *testbed) table(pipeline int) string {
	return fmt.Sprintf("%s.all_%d", s.servers.Scratch, pipeline)
}

func (s *testbed) localTable(pipeline int) string {
	return fmt.Sprintf("%s.local_%d", s.servers.Scratch, pipeline)
}

// makeTables empties the scratch database first.
func (s *testbed) makeTables(ctx context.Context, pipelines int, merges bool) error {
	database, keeperPath := s.servers.Scratch, "/clickhouse/"+s.newName()
	if err := s.servers.Empty(ctx); err != nil {
		return err
	}
	return s.servers.Each(func(shard, replica int, n *servers.Node) error {
		var statements []string
		for i := range pipelines {
			engine, settings := "MergeTree", "non_replicated_deduplication_window = 10000, "
			if len(s.servers.Shards[shard]) > 1 {
				engine, settings = fmt.Sprintf("ReplicatedMergeTree('%s_%d_%d', 'r%d')", keeperPath, i, shard+1, replica+1), ""
			}
			if merges {
				settings += "old_parts_lifetime = 10"
			} else {
				settings += "parts_to_delay_insert = 100000, parts_to_throw_insert = 100000"
			}
			statements = append(statements,
				fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = %s %s SETTINGS %s", s.localTable(i), s.data.Structure(), engine, s.data.Layout, settings),
				fmt.Sprintf("CREATE TABLE %s AS %s ENGINE = Distributed(%s, %s, local_%d, %s)",
					s.table(i), s.localTable(i), servers.Literal(s.servers.Cluster), database, i, s.workload.key))
			if !merges { // They would add work that depends on timing.
				statements = append(statements, "SYSTEM STOP MERGES "+s.localTable(i))
			}
		}
		return n.Exec(ctx, statements...)
	})
}

func (s *testbed) insertReference(ctx context.Context) error {
	if err := s.makeTables(ctx, 1, false); err != nil {
		return err
	}
	if err := s.data.Insert(ctx, s.servers.Shards[0][0], s.table(0)); err != nil {
		return err
	}
	return s.servers.Each(func(shard, _ int, n *servers.Node) error {
		if len(s.servers.Shards[shard]) == 1 {
			return nil
		}
		return n.Exec(ctx, "SYSTEM SYNC REPLICA "+s.localTable(0)+" LIGHTWEIGHT")
	})
}

type tableStore struct{ *testbed }

func (t tableStore) reference(ctx context.Context) ([]content, error) {
	err := t.insertReference(ctx)
	want := make([]content, t.shards)
	for shard := 0; shard < t.shards && err == nil; shard++ {
		want[shard], err = t.content(ctx, place{shard: shard})
	}
	return want, err
}

func (t tableStore) reset(ctx context.Context, merges bool) error {
	return t.makeTables(ctx, t.workload.pipelines, merges)
}

func (t tableStore) count(ctx context.Context, p place) (rows int, err error) {
	err = t.servers.Shards[p.shard][p.replica].Scan(ctx, "SELECT count() FROM "+t.localTable(p.pipeline)+" SETTINGS max_threads = 1", &rows)
	return rows, err
}

func (t tableStore) content(ctx context.Context, p place) (c content, err error) {
	sql := "SELECT count(), sum(cityHash64(tuple(*))) FROM " + t.localTable(p.pipeline)
	err = t.servers.Shards[p.shard][p.replica].Scan(ctx, sql, &c.rows, &c.checksum)
	return c, err
}

func (t tableStore) parts(ctx context.Context) (all int, err error) {
	for _, replicas := range t.servers.Shards {
		var parts int
		if err := replicas[0].Scan(ctx, "SELECT count() FROM system.parts WHERE active AND database = "+servers.Literal(t.servers.Scratch), &parts); err != nil {
			return 0, err
		}
		all += parts
	}
	return all, nil
}

type sinkStore struct{ *testbed }

// reference has the server compute what the sink sums up. With equal weights, a
// Distributed table's shard is the key's remainder.
func (s sinkStore) reference(ctx context.Context) ([]content, error) {
	if err := s.insertReference(ctx); err != nil {
		return nil, err
	}
	summed := []string{"0"}
	for _, column := range s.data.Columns {
		if column.Type == "UInt64" {
			summed = append(summed, column.Name)
		}
	}
	lines, err := s.servers.Shards[0][0].Query(ctx, fmt.Sprintf("SELECT (%s) %% %d AS shard, count(), sum(%s) FROM %s GROUP BY shard",
		s.workload.key, s.shards, strings.Join(summed, " + "), s.table(0)))
	want := make([]content, s.shards)
	for line := range strings.Lines(lines) {
		var shard int
		var c content
		if _, err := fmt.Sscan(line, &shard, &c.rows, &c.checksum); err != nil {
			return nil, err
		}
		want[shard] = c
	}
	return want, err
}

func (s sinkStore) reset(ctx context.Context, merges bool) error {
	s.sink.Reset()
	return s.makeTables(ctx, 1, merges)
}

func (s sinkStore) count(ctx context.Context, p place) (int, error) {
	c, err := s.content(ctx, p)
	return c.rows, err
}

func (s sinkStore) content(_ context.Context, p place) (content, error) {
	tally, err := s.sink.Tally(p.shard)
	return content{tally.Rows, tally.Sum}, err
}

func (sinkStore) parts(context.Context) (int, error) { return 0, nil }
