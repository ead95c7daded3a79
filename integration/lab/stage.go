package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/rival"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// stallLimit is how long a run may store no row before it counts as failed.
const stallLimit = time.Minute

// workload is a data set and where it goes.
type workload struct {
	data       dataset.Dataset
	key        string // must be deterministic, or no reference can be made
	shards     int
	partitions int32
	postRows   int // the forwarder's
}

// stage is a workload made ready: servers running and the right answer known. The
// Distributed table has the data set's name.
type stage struct {
	workload
	cluster *testcluster.Cluster
	dir     string
	chute   string    // the binary
	want    []content // by shard
	runs    int

	// What produce last made.
	format     string
	schemaFile string // empty if the format has no schema
	produced   rival.Tally
}

func newStage(ctx context.Context, w workload, progress io.Writer) (*stage, error) {
	dir, err := os.MkdirTemp("", "chute-lab-")
	if err != nil {
		return nil, err
	}
	s := &stage{workload: w, dir: dir}
	if err := s.prepare(ctx, progress); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stage) prepare(ctx context.Context, progress io.Writer) (err error) {
	if s.chute, err = testcluster.BuildChute(ctx, s.dir); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Starting %d ClickHouse shards and a broker\n", s.shards)
	s.cluster, err = testcluster.Start(ctx, testcluster.Options{
		Shards:     s.shards,
		Unshielded: true,
		Broker:     testcluster.BrokerOptions{Kind: testcluster.Kfake},
	})
	if err != nil {
		return err
	}
	if err := s.cluster.Broker.CreateTopic(ctx, "chute."+s.data.Name+".dead-letters", 1, nil); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Inserting %s rows of %s through a Distributed table for reference\n", count(s.data.Rows), s.data.Name)
	return s.makeReference(ctx)
}

func (s *stage) close() {
	if s.cluster != nil {
		s.cluster.Close()
	}
	_ = os.RemoveAll(s.dir)
}

func (s *stage) topic() string { return s.data.Name + "." + s.format }

// produce fills a topic for the runs that follow.
func (s *stage) produce(ctx context.Context, format string, progress io.Writer) error {
	records, schema, err := s.data.Encode(format)
	if err != nil {
		return err
	}
	if s.format != "" {
		if err := s.deleteTopic(ctx); err != nil {
			return err
		}
	}
	s.format, s.schemaFile, s.produced = format, "", rival.Tally{}
	if schema != "" {
		s.schemaFile = filepath.Join(s.dir, "schema."+format)
		if err := os.WriteFile(s.schemaFile, []byte(schema), 0o600); err != nil {
			return err
		}
	}
	fmt.Fprintf(progress, "Producing %s as %s\n", s.data.Name, format)
	if err := s.cluster.Broker.CreateTopic(ctx, s.topic(), s.partitions, nil); err != nil {
		return err
	}
	return s.cluster.Broker.ProduceValues(ctx, s.topic(), func(yield func([]byte) bool) {
		for record := range records {
			s.produced.Add(record)
			if !yield(record) {
				return
			}
		}
	})
}

// deleteTopic frees the memory in which the broker keeps the records.
func (s *stage) deleteTopic(ctx context.Context) error {
	client, err := s.cluster.Broker.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = kadm.NewClient(client).DeleteTopic(ctx, s.topic())
	return err
}

func (s *stage) makeReference(ctx context.Context) (err error) {
	if err := s.resetTables(ctx); err != nil {
		return err
	}
	if err := s.data.Insert(ctx, s.cluster.Nodes[0], s.data.Name); err != nil {
		return err
	}
	if s.want, err = s.contents(ctx); err != nil {
		return err
	}
	if rows := total(s.want).rows; rows != s.data.Rows {
		return fmt.Errorf("the reference holds %d rows of %d", rows, s.data.Rows)
	}
	return nil
}

func (s *stage) localTable() string { return s.data.Name + "_local" }

// resetTables makes the tables anew, so that no run finds another's rows or
// deduplication tokens. Merges would add work that depends on timing.
func (s *stage) resetTables(ctx context.Context) error {
	local := s.localTable()
	return s.cluster.Exec(ctx,
		"DROP TABLE IF EXISTS "+local+" SYNC",
		fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree %s SETTINGS non_replicated_deduplication_window = 10000",
			local, s.data.Structure(), s.data.Layout),
		fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s AS %[2]s ENGINE = Distributed(%s, default, %[2]s, %[4]s)",
			s.data.Name, local, testcluster.ClusterName, s.key),
		"SYSTEM STOP MERGES "+local,
	)
}

// awaitRows returns when the shards hold as many rows as were produced. Each
// poll asks one shard, as the questions take CPU from what is being timed.
func (s *stage) awaitRows(ctx context.Context, p program, progress func(rows int)) error {
	stored := make([]int, s.shards)
	rows, shard, grew := 0, 0, time.Now()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	return p.Await(ctx, func(ctx context.Context) error {
		for range s.shards {
			if shard = (shard + 1) % s.shards; stored[shard] != s.want[shard].rows {
				break
			}
		}
		before := stored[shard]
		if err := scan(ctx, s.cluster.Nodes[shard], "SELECT count() FROM "+s.localTable(), &stored[shard]); err != nil {
			stop(err)
			return err
		}
		if stored[shard] > before {
			rows, grew = rows+stored[shard]-before, time.Now()
			if progress != nil {
				progress(rows)
			}
		}
		if rows >= s.data.Rows {
			return nil
		}
		if time.Since(grew) > stallLimit {
			stop(fmt.Errorf("no new row for %s", stallLimit))
		}
		return fmt.Errorf("%d of %d rows are stored", rows, s.data.Rows)
	})
}

func scan(ctx context.Context, node *testcluster.Node, sql string, into ...any) error {
	output, err := node.Query(ctx, sql)
	if err != nil {
		return err
	}
	_, err = fmt.Sscan(output, into...)
	return err
}
