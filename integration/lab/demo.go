package lab

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/chute-ingest/chute/integration/dataset"
)

// demo moves at most rows real flights through chute.
func demo(ctx context.Context, rows int, out, progress io.Writer) error {
	fmt.Fprintln(progress, "Reading the flights (the first run downloads them and the ClickHouse engine, about 200 MB)")
	flights, err := dataset.Flights(ctx)
	if err != nil {
		return err
	}
	w := workload{data: flights.First(rows), key: "cityHash64(origin, destination)", shards: 2, partitions: 8}
	s, err := newStage(ctx, w, progress)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.produce(ctx, dataset.JSON, progress); err != nil {
		return err
	}

	bar := progressbar.NewOptions(w.data.Rows,
		progressbar.OptionSetWriter(progress),
		progressbar.OptionSetDescription("Kafka -> chute -> ClickHouse"),
		progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(false),
	)
	elapsed, err := s.run(ctx, chute(), watcher{progress: func(rows int) {
		_ = bar.Set(rows) // It refuses too many rows, which the check reports.
	}})
	fmt.Fprint(progress, "\n\n")
	if err != nil {
		return err
	}

	stored, err := s.contents(ctx)
	if err != nil {
		return err
	}
	for i, shard := range stored {
		fmt.Fprintf(out, "shard %d  %11s rows\n", i+1, count(shard.rows))
	}
	all := total(stored).rows
	fmt.Fprintf(out, "total    %11s rows in %s: %s rows/s, start-up included\n\n",
		count(all), elapsed.Round(10*time.Millisecond), count(int(float64(all)/elapsed.Seconds())))
	fmt.Fprintf(out, "Placement is right: by ClickHouse's count and checksum, each shard holds exactly\n"+
		"the rows that a Distributed table with the key %s sends there.\n\nData: %s.\n", w.key, w.data.Credit)
	return nil
}
