package lab

import (
	"cmp"
	"context"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/report"
)

// workload is a data set and where it goes. What is left zero is as in reference.
type workload struct {
	name     string
	data     source
	rows     int // in all topics together; enough for 2 to 4 s of chute on two cores
	postRows int // the forwarder's

	key        string // must be deterministic, or no reference can be made
	shards     int
	replicas   int
	partitions int  // of each topic
	pipelines  int  // each with a topic and a table
	sink       bool // a counting sink stands in for the shards
}

// source returns at most so many records.
type source func(ctx context.Context, rows int) (dataset.Dataset, error)

func generated(shape func(seed uint64, rows int) dataset.Dataset) source {
	return func(_ context.Context, rows int) (dataset.Dataset, error) { return shape(1, rows), nil }
}

func flights(ctx context.Context, rows int) (dataset.Dataset, error) {
	all, err := dataset.Flights(ctx)
	return all.First(rows), err
}

func reference() workload {
	return workload{
		name: report.Reference, data: generated(dataset.Events), rows: 4_000_000, postRows: 262_144,
		key: "intHash64(user_id)", shards: 2, replicas: 1, partitions: 8, pipelines: 1,
	}
}

func flightsWorkload() workload {
	return workload{name: "flights", data: flights, rows: 9_000_000, postRows: 524_288, key: "cityHash64(origin, destination)"}.filled()
}

// workloads that share their records or servers stand together, which saves set-up.
func workloads() []workload {
	all := []workload{
		reference(),
		{name: report.SinkBaseline, sink: true},
		{name: "sink-64x8", sink: true, shards: 64},
		{name: "sink-2x256", sink: true, partitions: 256},
		{name: "sink-64x256", sink: true, shards: 64, partitions: 256},
		{name: "pipelines", pipelines: 20, postRows: 65_536},
		flightsWorkload(),
		{name: "small", data: generated(dataset.Small), rows: 10_000_000, postRows: 131_072},
		{name: "sparse", data: generated(dataset.Sparse), rows: 600_000, postRows: 65_536},
		{name: "wide", data: generated(dataset.Wide), rows: 400_000, postRows: 32_768},
		{name: "escapes", data: generated(dataset.Escapes), rows: 500_000, postRows: 32_768},
		{name: "shuffled", data: generated(dataset.Shuffled), rows: 3_000_000},
		{name: "collections", data: generated(dataset.Collections), rows: 2_000_000},
		{name: "defaults", data: generated(dataset.Defaults), rows: 3_000_000},
		{name: "telemetry", data: generated(dataset.Telemetry), rows: 3_000_000, key: "cityHash64(device)"},
		{name: "orders", data: generated(dataset.Orders), rows: 4_000_000, key: "sipHash64(customer_id)"},
		{name: "replicated", replicas: 3, rows: 3_000_000},
	}
	for i, w := range all {
		all[i] = w.filled()
	}
	return all
}

func (w workload) filled() workload {
	r := reference()
	if w.data == nil {
		w.data = r.data
	}
	w.rows, w.postRows, w.key = cmp.Or(w.rows, r.rows), cmp.Or(w.postRows, r.postRows), cmp.Or(w.key, r.key)
	w.shards, w.replicas = cmp.Or(w.shards, r.shards), cmp.Or(w.replicas, r.replicas)
	w.partitions, w.pipelines = cmp.Or(w.partitions, r.partitions), cmp.Or(w.pipelines, r.pipelines)
	return w
}

// records returns what each topic holds, laps times over, so that all hold about
// rows together. No more than distinct records are drawn, as each must be
// generated, compressed and inserted for reference.
func (w workload) records(ctx context.Context, rows, distinct int) (data dataset.Dataset, laps int, err error) {
	rows = max(rows/w.pipelines, 1)
	if data, err = w.data(ctx, min(rows, distinct)); err != nil {
		return data, 0, err
	}
	laps = (rows + data.Rows - 1) / data.Rows
	return data.First(rows / laps), laps, nil
}
