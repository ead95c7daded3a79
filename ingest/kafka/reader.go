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
	firstFetch, smallestFetch = 16 << 10, 1 << 10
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
	client  *kgo.Client
	buffers *buffers
	budget  int

	mu sync.Mutex
	// wire counts the bytes of the batches read since the last poll, as they were sent.
	wire      int
	brokers   map[int32]struct{}
	expansion float64
}

// Follow reads from the given offsets, holding about budget bytes of records at
// most. It never moves a position by itself: a gap or a cut in the log is an error.
func (c *Client) Follow(from map[Partition]Position, budget int) (Reader, error) {
	offsets := map[string]map[int32]kgo.Offset{}
	for p, position := range from {
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Number] = kgo.NoResetOffset().At(position.Offset).WithEpoch(position.LeaderEpoch)
	}
	// The limit lies above the aim of a fetch, as running into it costs a pause.
	r := &reader{budget: budget, buffers: newBuffers(budget / (fetchesHeld - 1)), brokers: map[int32]struct{}{}}
	var err error
	r.client, err = c.newClient(
		kgo.ConsumePartitions(offsets),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // so that the committed offset passes them and the lag reaches zero
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.FetchMaxBytes(firstFetch),
		kgo.FetchMaxPartitionBytes(firstFetch),
		kgo.WithPools(r.buffers),
		kgo.WithDecompressor(r.buffers),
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
		cut := false
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			records = append(records, p.Records...)
			if p.Err != nil && !errors.Is(p.Err, errOverBudget) {
				failure = fmt.Errorf("read %s: %w", Partition{p.Topic, p.Partition}, p.Err)
				_, lost := errors.AsType[*kgo.ErrDataLoss](p.Err)
				cut = cut || lost
			}
		})
		if cut {
			return nil, failure // the records may already come from below the cut
		}
		if len(records) > 0 || failure != nil {
			return records, failure
		}
	}
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (r *reader) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, m kgo.FetchBatchMetrics) {
	if m.NumRecords == 0 { // skipped, or put off for the budget
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.brokers[broker.NodeID] = struct{}{}
	r.wire += m.CompressedBytes
}

// resize asks for as many bytes as will fit the budget once decompressed.
// Brokers limit only the compressed size.
func (r *reader) resize() {
	r.mu.Lock()
	defer r.mu.Unlock()
	spent := r.buffers.renew()
	if r.wire == 0 {
		return
	}
	// Believe a rise at once and a fall slowly, since topics take turns.
	r.expansion = max(1+float64(spent)/float64(r.wire), r.expansion*0.9)
	r.wire = 0
	yield := min(r.budget/fetchesHeld/len(r.brokers), largestYield)
	size := int32(max(float64(yield)/r.expansion, smallestFetch))
	r.client.UpdateFetchMaxBytes(size, size)
}
