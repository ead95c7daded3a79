package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/feed"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/lab/servers"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// house keeps what one workload can pass on to the next: servers, encoded records
// and references.
type house struct {
	// Unless zero, these replace chute's defaults.
	memoryMiB   int
	compression string

	named                            *servers.Named // nil to start servers
	apacheKafka, forFaults, shielded bool
	progress                         io.Writer

	dir        string
	servers    *servers.Servers
	layout     servers.Layout
	spool      *feed.Spool
	spooled    string // what the spool holds
	references map[string][]content
	names      int
}

// unfitError says that a workload cannot run on these servers.
type unfitError struct{ error }

func (h *house) open() (err error) {
	h.references = map[string][]content{}
	h.dir, err = os.MkdirTemp("", "chute-lab-")
	return err
}

func (h *house) close(ctx context.Context) error {
	err := h.leave(ctx)
	if h.spool != nil {
		h.spool.Close()
	}
	return errors.Join(err, os.RemoveAll(h.dir))
}

func (h *house) leave(ctx context.Context) error {
	if h.servers == nil {
		return nil
	}
	defer func() { h.servers = nil }()
	return h.servers.Close(ctx)
}

// enter makes h.servers suit the workload.
func (h *house) enter(ctx context.Context, w workload) error {
	if h.named != nil {
		return h.enterNamed(ctx, w)
	}
	layout := servers.Layout{Shards: w.shards, Replicas: w.replicas, ApacheKafka: h.apacheKafka, ForFaults: h.forFaults, Shielded: h.shielded}
	if w.sink {
		layout.Shards = reference().shards
	}
	if w.replicas > 1 && !testcluster.CanReplicate(testcluster.Newest) {
		return unfitError{errors.New("replication needs CHUTE_CLICKHOUSE_SERVER to name a clickhouse-server binary")}
	}
	if h.servers != nil && h.layout == layout {
		return nil
	}
	if err := h.leave(ctx); err != nil {
		return err
	}
	fmt.Fprintf(h.progress, "Starting %d ClickHouse nodes and a broker\n", layout.Shards*layout.Replicas)
	started, err := servers.Start(ctx, layout)
	if err == nil {
		h.servers, h.layout = started, layout
	}
	return err
}

func (h *house) enterNamed(ctx context.Context, w workload) error {
	if w.sink {
		return unfitError{errors.New("the counting sink does not run on named servers")}
	}
	if h.servers == nil {
		joined, err := servers.Join(ctx, *h.named)
		if err != nil {
			return err
		}
		h.servers = joined
		fmt.Fprintf(h.progress, "The scratch database, topics and groups are named %s\n", joined.Scratch)
	}
	if h.servers.Replicas() < w.replicas {
		return unfitError{fmt.Errorf("it needs %d replicas a shard", w.replicas)}
	}
	return nil
}

// newName returns one for a topic or a group that nothing has had.
func (h *house) newName() string {
	h.names++
	return fmt.Sprintf("%s_%d", h.servers.Scratch, h.names)
}

// encode makes h.spool hold the data set, in batches that are full by a producer's
// default limit unless mostRows is less.
func (h *house) encode(ctx context.Context, data dataset.Dataset, format string, mostRows int) (err error) {
	const batchBytes, recordOverhead = 1_000_000, 10
	sampled, bytes := min(data.Rows, 1000), 0
	for record := range data.Range(format, 0, sampled) {
		bytes += len(record) + recordOverhead
	}
	batchRows := max(min(batchBytes*sampled/bytes, mostRows), 1)
	wanted := fmt.Sprintln(data.Name, data.Rows, format, batchRows)
	if h.spooled == wanted {
		return nil
	}
	if h.spool != nil {
		h.spool.Close()
	}
	fmt.Fprintf(h.progress, "Encoding %s records of %s as %s\n", report.Count(data.Rows), data.Name, format)
	h.spooled = ""
	h.spool, err = feed.NewSpool(ctx, h.dir, data.Rows, batchRows, func(from, to int) iter.Seq[[]byte] { return data.Range(format, from, to) })
	if err == nil {
		h.spooled = wanted
	}
	return err
}
