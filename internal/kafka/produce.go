package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// groupBytes keeps a request of many records below a topic's default size limit.
	groupBytes = 512 << 10
	// largestRecord lets the broker judge a large record, by its compressed size.
	largestRecord = 96 << 20
)

// compressor gives up for good once a broker has refused a compressed batch.
type compressor struct {
	kgo.Compressor
	refused atomic.Bool
}

func (c *compressor) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if c.refused.Load() {
		return nil, kgo.CodecNone
	}
	return c.Compressor.Compress(dst, src, flags...)
}

// refusesCompression is true for the errors with which services that take none turn a batch down.
func refusesCompression(err error) bool {
	return errors.Is(err, kerr.UnsupportedCompressionType) || errors.Is(err, kerr.UnsupportedForMessageFormat)
}

func producerOptions(compressor kgo.Compressor) []kgo.Opt {
	return []kgo.Opt{
		kgo.WithCompressor(compressor),
		kgo.ProducerBatchMaxBytes(largestRecord),
		kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(func(string) func(*kgo.Record, int) int {
			return func(r *kgo.Record, partitions int) int { return int(r.Partition) % partitions }
		})),
		// Dead letters may repeat, and an idempotent write cannot be given up.
		kgo.DisableIdempotentWrite(),
	}
}

// Produce returns once all in-sync replicas hold the records. After an error
// any of them may have been stored. It does not change the records, whose
// Partition it takes modulo the topic's partitions.
func (c *Client) Produce(ctx context.Context, records []*kgo.Record) error {
	for limit := groupBytes; len(records) > 0; {
		n, size := 1, RecordSize(records[0])
		for ; n < len(records) && size+RecordSize(records[n]) <= limit; n++ {
			size += RecordSize(records[n])
		}
		compressed := !c.compressor.refused.Load()
		switch err := c.produceGroup(ctx, records[:n]); {
		case err == nil:
			records = records[n:]
		case compressed && refusesCompression(err):
			c.compressor.refused.Store(true)
		case errors.Is(err, kerr.MessageTooLarge) && n > 1:
			limit = size / 2 // the topic's limit is on a batch, and each record alone may fit it
		default:
			return fmt.Errorf("write to topic %s: %w", records[0].Topic, err)
		}
	}
	return nil
}

func (c *Client) produceGroup(ctx context.Context, group []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	results := make(chan error, len(group))
	for _, record := range group {
		own := *record
		c.requests.Produce(ctx, &own, func(_ *kgo.Record, err error) { results <- err })
	}
	for range group {
		select {
		case err := <-results:
			if errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition) {
				c.requests.PurgeTopicsFromProducing(group[0].Topic) // it may come back with another id
			}
			if errors.Is(err, kerr.MessageTooLarge) {
				return fmt.Errorf("raise its max.message.bytes: %w", err)
			}
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// RecordSize is about what a record takes, in memory or uncompressed.
func RecordSize(r *kgo.Record) int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += 48 + len(header.Key) + len(header.Value)
	}
	return size
}
