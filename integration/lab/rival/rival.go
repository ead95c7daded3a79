// Package rival holds the programs that chute is measured against. Each is the
// best case of its kind: it knows how many records there are, joins no group
// and promises nothing about delivery.
package rival

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Source is some topics, each of which has or will get so many records.
type Source struct {
	Brokers, Topics []string
	Rows            int
}

// each calls use with the records as they come, until it has had all. If wake is
// set, it is called before each poll and returns when that must end, or zero.
func (s Source) each(ctx context.Context, use func(topic string, records []*kgo.Record), wake func() time.Time, options ...kgo.Opt) error {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.Brokers...), kgo.ConsumeTopics(s.Topics...))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for seen := 0; seen < s.Rows*len(s.Topics); {
		var deadline time.Time
		if wake != nil {
			deadline = wake()
		}
		fetches, err := poll(ctx, client, deadline)
		if err != nil {
			return err
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			use(p.Topic, p.Records)
			seen += len(p.Records)
		})
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client, deadline time.Time) (kgo.Fetches, error) {
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	fetches := client.PollFetches(ctx)
	switch err := fetches.Err(); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("fetch: %w", err)
	}
	return fetches, nil
}

// Fetch only fetches and decompresses, and then prints a Tally.
func Fetch(ctx context.Context, source Source, out io.Writer) error {
	var tally Tally
	err := source.each(ctx, func(_ string, records []*kgo.Record) {
		tally.Records += len(records)
		for _, record := range records {
			tally.Bytes += len(record.Value)
		}
	}, nil)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, tally)
	return err
}

// Tally sums up records without reading their bytes, which would add to the
// cost that Fetch is there to show.
type Tally struct{ Records, Bytes int }

func (t Tally) String() string { return fmt.Sprintf("%d records of %d bytes", t.Records, t.Bytes) }
