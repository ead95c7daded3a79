package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fetchesHeld counts one being decoded, one waiting for that, and one inside the client.
	fetchesHeld = 3
	// Brokers send at least one record batch, however small the request.
	smallestFetch = 64 << 10
	// largestYield keeps what one broker's answer expands to near the processor's cache.
	largestYield = 16 << 20
	// recordOverhead is what franz-go spends on a record beside its bytes.
	recordOverhead = 176
)

// Reader follows partitions. It is for one goroutine.
type Reader interface {
	// Poll waits for committed records and transaction markers, in order within
	// each partition. The caller recycles each when it has done with it. After
	// an error, which may come with records, the reader is of no further use.
	Poll(ctx context.Context) ([]*kgo.Record, error)
	Close()
}

type reader struct {
	client *kgo.Client
	budget int

	mu sync.Mutex
	// Since the last poll: bytes as sent, and in memory.
	wire, expanded int
	brokers        map[int32]struct{}
	expansion      float64
}

// Follow reads from the given offsets, holding about budget bytes of records at
// most. It never moves a position by itself: a gap or a cut in the log is an error.
func (c *Client) Follow(from map[Partition]Position, budget int) (Reader, error) {
	offsets := map[string]map[int32]kgo.Offset{}
	for p, position := range from {
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Number] = kgo.NoResetOffset().At(position.Offset)
	}
	r := &reader{budget: budget, brokers: map[int32]struct{}{}}
	buffers := newBuffers(2 * budget)
	var err error
	r.client, err = c.newClient(
		kgo.ConsumePartitions(offsets),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // so that the committed offset passes them and the lag reaches zero
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.FetchMaxBytes(smallestFetch),
		kgo.FetchMaxPartitionBytes(smallestFetch),
		kgo.WithPools(buffers),
		kgo.WithDecompressor(buffers),
		kgo.WithHooks(r),
	)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *reader) Close() { r.client.Close() }

func (r *reader) Poll(ctx context.Context) ([]*kgo.Record, error) {
	for {
		fetches := r.client.PollFetches(ctx)
		r.resize()
		records := make([]*kgo.Record, 0, fetches.NumRecords())
		var failure error
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			records = append(records, p.Records...)
			if p.Err != nil && !errors.Is(p.Err, errOverBudget) {
				failure = fmt.Errorf("read %s: %w", Partition{p.Topic, p.Partition}, p.Err)
			}
		})
		if _, cut := errors.AsType[*kgo.ErrDataLoss](failure); cut {
			return nil, failure // the records may already come from below the cut
		}
		if len(records) > 0 || failure != nil {
			return records, failure
		}
	}
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (r *reader) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, m kgo.FetchBatchMetrics) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.brokers[broker.NodeID] = struct{}{}
	r.wire += m.CompressedBytes
	r.expanded += m.UncompressedBytes + m.NumRecords*recordOverhead
}

// resize asks for as many bytes as will fit the budget once decompressed.
// Brokers limit only the compressed size.
func (r *reader) resize() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.wire == 0 {
		return
	}
	// Believe a rise at once and a fall slowly, since topics take turns.
	r.expansion = max(float64(r.expanded)/float64(r.wire), r.expansion*0.9, 1)
	r.wire, r.expanded = 0, 0
	yield := min(r.budget/fetchesHeld/len(r.brokers), largestYield)
	size := int32(max(float64(yield)/r.expansion, smallestFetch))
	r.client.UpdateFetchMaxBytes(size, size)
}
