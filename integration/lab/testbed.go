package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/feed"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/lab/sink"
)

// testbed is a workload made ready: servers running and the right answer known.
type testbed struct {
	*house
	workload workload
	data     dataset.Dataset // one lap of one pipeline
	shards   int
	store    store
	sink     *sink.Sink // nil unless it is the store
	want     []content  // of one lap, by shard

	// What useFormat and makeTopics last made.
	format     string
	schemaFile string // empty if the format has no schema
	topics     []*feed.Topic
	laps       int // that each topic holds, or will by the end of the run
}

func newTestbed(ctx context.Context, h *house, w workload, data dataset.Dataset) (s *testbed, err error) {
	if err := h.enter(ctx, w); err != nil {
		return nil, err
	}
	s = &testbed{house: h, workload: w, data: data, shards: len(h.servers.Shards)}
	s.store = tableStore{s}
	if w.sink {
		if s.sink, err = sink.Start(h.servers.Shards[0][0].Native, h.servers.Cluster, w.shards); err != nil {
			return nil, err
		}
		s.shards, s.store = w.shards, sinkStore{s}
	}
	if err := s.findReference(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *testbed) close() {
	if s.sink != nil {
		s.sink.Close()
	}
}

func (s *testbed) findReference(ctx context.Context) (err error) {
	key := fmt.Sprintln(s.data.Name, s.data.Rows, s.workload.key, s.shards, s.workload.sink)
	if s.want = s.references[key]; s.want != nil {
		return nil
	}
	fmt.Fprintf(s.progress, "Inserting %s rows of %s through a Distributed table for reference\n", report.Count(s.data.Rows), s.data.Name)
	if s.want, err = s.store.reference(ctx); err != nil {
		return err
	}
	if rows := total(s.want).rows; rows != s.data.Rows {
		return fmt.Errorf("the reference holds %d rows of %d", rows, s.data.Rows)
	}
	s.references[key] = s.want
	return nil
}

// rows is how many a run must store.
func (s *testbed) rows() int { return s.data.Rows * s.laps * s.workload.pipelines }

// useFormat encodes the records, in batches of at most mostRows and enough of
// them for every partition.
func (s *testbed) useFormat(ctx context.Context, format string, mostRows int) error {
	s.format, s.schemaFile = format, ""
	if schema := s.data.Schema(format); schema != "" {
		s.schemaFile = filepath.Join(s.dir, "schema."+format)
		if err := os.WriteFile(s.schemaFile, []byte(schema), 0o600); err != nil {
			return err
		}
	}
	return s.encode(ctx, s.data, format, min(mostRows, s.data.Rows/s.workload.partitions))
}

// makeTopics replaces all topics by empty ones, which are to get so many laps.
func (s *testbed) makeTopics(ctx context.Context, laps int, bounded bool) error {
	producer := s.servers.Producer
	if err := producer.DeleteTopics(ctx); err != nil {
		return err
	}
	s.topics, s.laps = nil, laps
	for range s.workload.pipelines {
		topic, err := producer.CreateTopic(ctx, s.newName(), s.workload.partitions, bounded)
		if err != nil {
			return err
		}
		s.topics = append(s.topics, topic)
	}
	_, err := producer.CreateTopic(ctx, s.deadLetters(), 1, false)
	return err
}

func (s *testbed) deadLetters() string { return s.topics[0].Name + "_dead_letters" }

// produce sends all laps. Before each batch goes to every topic it calls pace, if
// that is set, with the rows that each topic has so far.
func (s *testbed) produce(ctx context.Context, pace func(sent int) error) error {
	sent := 0
	for range s.laps {
		for _, batch := range s.spool.Batches {
			if pace != nil {
				if err := pace(sent); err != nil {
					return err
				}
			}
			for _, topic := range s.topics {
				if err := s.servers.Producer.Send(ctx, topic, batch); err != nil {
					return err
				}
			}
			sent += batch.Rows
		}
	}
	return nil
}

// fill makes a backlog for the runs that follow.
func (s *testbed) fill(ctx context.Context, format string, laps int) error {
	if err := s.useFormat(ctx, format, s.data.Rows); err != nil {
		return err
	}
	if err := s.makeTopics(ctx, laps, false); err != nil {
		return err
	}
	return s.produce(ctx, nil)
}

func (s *testbed) heat(mode string) report.Heat {
	w := s.workload
	return report.Heat{
		Workload: w.name, Format: s.format, Mode: mode, Records: s.rows(), Distinct: s.data.Rows, RecordBytes: s.spool.Bytes / s.data.Rows,
		Pipelines: w.pipelines, Partitions: w.partitions, Shards: s.shards, Replicas: s.servers.Replicas(),
		Sink: w.sink, Key: w.key, Servers: s.servers.Description, MemoryMiB: s.memoryMiB, Compression: s.compression,
	}
}
