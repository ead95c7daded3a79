package lab

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// demo moves at most rows real flights through chute.
func demo(ctx context.Context, rows int, out, progress io.Writer) (err error) {
	fmt.Fprintln(progress, "Reading the flights (the first run downloads them and the ClickHouse engine, about 200 MB)")
	h, w := &house{progress: progress}, flightsWorkload()
	data, err := w.data(ctx, rows)
	if err != nil {
		return err
	}
	if err := h.open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close(ctx)) }()
	binary, err := testcluster.BuildChute(ctx, h.dir)
	if err != nil {
		return err
	}
	s, err := newTestbed(ctx, h, w, data)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.fill(ctx, dataset.JSON, 1); err != nil {
		return err
	}
	figures, err := s.try(ctx, chute(binary), report.Drain, "Kafka -> chute -> ClickHouse", drain)
	if err != nil {
		return err
	}

	fmt.Fprintln(progress)
	for i, shard := range s.want { // The run was checked against it.
		fmt.Fprintf(out, "shard %d  %11s rows\n", i+1, report.Count(shard.rows))
	}
	fmt.Fprintf(out, "total    %11s rows in %.2fs: %s rows/s, start-up included\n\n",
		report.Count(figures.Rows), figures.Seconds, report.Count(int(figures.Rate)))
	fmt.Fprintf(out, "Placement is right: by ClickHouse's count and checksum, each shard holds exactly\n"+
		"the rows that a Distributed table with the key %s sends there.\n\nData: %s.\n", w.key, data.Credit)
	return nil
}
