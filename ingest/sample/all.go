package sample

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// All passes the records that each partition still holds to take, until that returns false.
func (s *Source) All(ctx context.Context, take func(*kgo.Record) bool) error {
	wanted := true
	for _, l := range s.logs {
		if err := s.newReader().Each(ctx, l, func(r *kgo.Record) bool { wanted = take(r); return wanted }); err != nil || !wanted {
			return err
		}
	}
	return nil
}
