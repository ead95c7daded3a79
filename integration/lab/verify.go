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

func (s *stage) contents(ctx context.Context) ([]content, error) {
	shards := make([]content, s.shards)
	for i, node := range s.cluster.Nodes {
		sql := "SELECT count(), sum(cityHash64(tuple(*))) FROM " + s.localTable()
		if err := scan(ctx, node, sql, &shards[i].rows, &shards[i].checksum); err != nil {
			return nil, err
		}
	}
	return shards, nil
}

// verify checks count, values and placement against what the Distributed table
// made of the same records.
func (s *stage) verify(ctx context.Context) error {
	got, err := s.contents(ctx)
	if err != nil {
		return err
	}
	switch all, want := total(got), total(s.want); {
	case all.rows != want.rows:
		return fmt.Errorf("wrong count: %d rows for %d records", all.rows, want.rows)
	case all.checksum != want.checksum:
		return errors.New("wrong checksum: the rows differ from those that ClickHouse parses from the same records")
	}
	for i := range got {
		if got[i] != s.want[i] {
			return fmt.Errorf("wrong placement: shard %d holds %d rows that are not the %d that the Distributed table sends there",
				i+1, got[i].rows, s.want[i].rows)
		}
	}
	return nil
}
