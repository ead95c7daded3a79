package lab

import (
	"context"
	"errors"
	"fmt"
)

// content sums up a table's rows, whatever their order.
type content struct {
	rows     int
	checksum uint64 // the wrapping sum of each row's hash, over all columns
}

func total(shards []content) content {
	var sum content
	for _, shard := range shards {
		sum.rows += shard.rows
		sum.checksum += shard.checksum
	}
	return sum
}

// due is what a place must hold after a run.
func (s *testbed) due(p place) content {
	return content{s.want[p.shard].rows * s.laps, s.want[p.shard].checksum * uint64(s.laps)}
}

// verify checks count, values and placement, on every replica, against what the
// Distributed table made of the same records.
func (s *testbed) verify(ctx context.Context) error {
	places := s.places()
	got, want := make([]content, len(places)), make([]content, len(places))
	for i, p := range places {
		var err error
		if got[i], err = s.store.content(ctx, p); err != nil {
			return err
		}
		want[i] = s.due(p)
	}
	switch all, due := total(got), total(want); {
	case all.rows != due.rows:
		return fmt.Errorf("wrong count: %d rows where %d are due", all.rows, due.rows)
	case all.checksum != due.checksum:
		return errors.New("wrong checksum: the rows differ from those that ClickHouse parses from the same records")
	}
	for i, p := range places {
		if got[i] != want[i] {
			return fmt.Errorf("wrong placement: shard %d holds %d rows that are not the %d that the Distributed table sends there",
				p.shard+1, got[i].rows, want[i].rows)
		}
	}
	return nil
}
