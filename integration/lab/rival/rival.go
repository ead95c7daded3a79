// Package rival holds the programs that chute is measured against. Each is the
// best case of its kind: it knows how many records there are, joins no group
// and promises nothing about delivery.
package rival

import (
	"context"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Source is a topic that was filled beforehand.
type Source struct {
	Broker, Topic string
	Rows          int
}

// each calls use with the value of each of the source's records.
func (s Source) each(ctx context.Context, use func(value []byte)) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Broker), kgo.ConsumeTopics(s.Topic))
	if err != nil {
		return err
	}
	defer client.Close()
	for seen := 0; seen < s.Rows; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("fetch %s: %w", s.Topic, err)
		}
		fetches.EachRecord(func(record *kgo.Record) {
			use(record.Value)
			seen++
		})
	}
	return nil
}

// Fetch only fetches and decompresses, and then prints a Tally.
func Fetch(ctx context.Context, source Source, out io.Writer) error {
	var tally Tally
	if err := source.each(ctx, tally.Add); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, tally)
	return err
}

// Tally sums up records without reading their bytes, which would add to the
// cost that Fetch is there to show.
type Tally struct{ Records, Bytes int }

// Add counts one record.
func (t *Tally) Add(value []byte) {
	t.Records++
	t.Bytes += len(value)
}

func (t Tally) String() string { return fmt.Sprintf("%d records of %d bytes", t.Records, t.Bytes) }
