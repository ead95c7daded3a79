package kafka

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const testBudget = 4 << 20

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// produceShiftingLog writes records that do not compress, then some that do extremely, then tiny ones.
func (r *rig) produceShiftingLog() (end int64) {
	r.produce(40, 1, noise(100_000))
	r.produce(100, 100, bytes.Repeat([]byte{'.'}, 4000))
	r.produce(50, 2000, []byte("1"))
	return 40 + 100*100 + 50*2000
}

// expectRun checks that records follow on from next and fit the budget, and returns the offset after them.
func (r *rig) expectRun(records []*kgo.Record, next int64, budget int) int64 {
	r.Helper()
	size := 0
	for _, record := range records {
		if record.Offset != next {
			r.Fatalf("offset %d in place of %d", record.Offset, next)
		}
		next, size = next+1, size+RecordSize(record)
	}
	if size > budget {
		r.Errorf("%d bytes at once, up to offset %d", size, next)
	}
	return next
}

func (r *rig) follow(from Position) Reader {
	reader, err := r.client.Follow(map[Partition]Position{{topic, 0}: from}, testBudget)
	r.must(err)
	r.Cleanup(reader.Close)
	return reader
}

// poll passes on the records of one answer, which are valid during the call.
func (r *rig) poll(reader Reader, take func([]*kgo.Record)) Polled {
	r.Helper()
	polled, err := reader.Poll(r.ctx)
	r.must(err)
	buffers := NewBuffers(testBudget / 4)
	for _, run := range polled.Runs {
		for more := true; more; {
			var records []*kgo.Record
			records, more, err = run.Unpack(buffers)
			r.must(err)
			take(records)
		}
	}
	return polled
}

func TestPollKeepsToItsBudgetWhenRecordsChangeAndLeadersMove(t *testing.T) {
	r := newRig(t, kfake.NumBrokers(2))
	end := r.produceShiftingLog()
	reader := r.follow(Position{LeaderEpoch: -1})
	for polls, next := 1, int64(0); next < end; polls++ {
		r.poll(reader, func(records []*kgo.Record) { next = r.expectRun(records, next, testBudget) })
		if polls%2 == 0 {
			r.must(r.cluster.MoveTopicPartition(topic, 0, 1-r.cluster.LeaderFor(topic, 0)))
		}
	}
}

func TestFetchKeepsToItsBudgetWhenRecordsChange(t *testing.T) {
	r := newRig(t)
	end := r.produceShiftingLog()
	for offset := int64(0); offset < end; {
		records, next, err := r.client.Fetch(r.ctx, Partition{topic, 0}, r.topicID(), offset, testBudget)
		r.must(err)
		if offset = r.expectRun(records, offset, testBudget*5/4); offset != next {
			t.Fatalf("the records end at %d, and the position is %d", offset, next)
		}
	}
}

func TestFetchOverAQuotaMakesNoProgressAndDoesNotFail(t *testing.T) {
	r := newRig(t)
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		answer := request.ResponseKind().(*kmsg.FetchResponse)
		answer.ThrottleMillis = 1
		return answer, nil, true
	})
	if records, next, err := r.client.Fetch(r.ctx, Partition{topic, 0}, r.topicID(), 5, testBudget); len(records) > 0 || next != 5 || err != nil {
		t.Errorf("%v, %d, %v", records, next, err)
	}
}

func TestPollFailsAtAGapInsteadOfSkippingIt(t *testing.T) {
	r := newRig(t)
	r.produce(2, 5, []byte("x"))
	r.must(r.cluster.DeleteRecords(topic, 0, 5))
	if polled, err := r.follow(Position{Offset: 2, LeaderEpoch: -1}).Poll(r.ctx); len(polled.Runs) > 0 || !errors.Is(err, kerr.OffsetOutOfRange) {
		t.Errorf("%v, %v", polled, err)
	}
}

func TestAPositionBeyondTheEndOfItsLeaderEpochIsACut(t *testing.T) {
	r := newRig(t, kfake.NumBrokers(2))
	r.produce(1, 5, []byte("x"))
	epoch := r.cluster.PartitionInfo(topic, 0).Epoch
	r.must(r.cluster.MoveTopicPartition(topic, 0, 1-r.cluster.LeaderFor(topic, 0)))
	r.produce(1, 5, []byte("y"))

	// As if the old leader had held, and the pipeline had read, three more.
	position := Position{Offset: 8, LeaderEpoch: epoch}
	polled, err := r.follow(position).Poll(r.ctx)
	if _, cut := errors.AsType[*kgo.ErrDataLoss](err); !cut || len(polled.Runs) > 0 {
		t.Errorf("%d runs and %v", len(polled.Runs), err)
	}
	surviving, err := r.client.Surviving(r.ctx, map[Partition]Position{{topic, 0}: position})
	if err != nil || surviving[Partition{topic, 0}] != 5 {
		t.Errorf("%v, %v", surviving, err)
	}
}

func (r *rig) followBoth(budget int) Reader {
	reader, err := r.client.Follow(map[Partition]Position{{topic, 0}: {LeaderEpoch: -1}, {topic, 1}: {LeaderEpoch: -1}}, budget)
	r.must(err)
	r.Cleanup(reader.Close)
	return reader
}

func (r *rig) produceTo(partition int32, batches int, value []byte) {
	r.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	r.must(err)
	defer producer.Close()
	for range batches {
		r.must(producer.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Partition: partition, Value: value}).FirstErr())
	}
}

func TestPartitionsTakeTurnsAndTheEndOfTheBacklogIsToldOnce(t *testing.T) {
	r := newRig(t)
	const batches = 10
	r.produceTo(0, batches, noise(smallestFetch))
	r.produceTo(1, batches, noise(smallestFetch))
	reader := r.followBoth(0)
	var read [2]int
	count := func(records []*kgo.Record) {
		for _, record := range records {
			read[record.Partition]++
		}
	}
	for !r.poll(reader, count).EndsBacklog {
		if max(read[0]-read[1], read[1]-read[0]) > 1 {
			t.Fatalf("one partition waits for the other: %v", read)
		}
	}
	if read != [2]int{batches, batches} {
		t.Errorf("the backlog ends after %v", read)
	}
	if r.produceTo(0, 1, []byte("x")); r.poll(reader, count).EndsBacklog || read[0] != batches+1 {
		t.Errorf("the backlog ends again, after %v", read)
	}
}

func TestABrokerThatFailsHoldsUpOnlyItsOwnPartitions(t *testing.T) {
	r := newRig(t, kfake.NumBrokers(2))
	for partition := range int32(2) {
		r.must(r.cluster.MoveTopicPartition(topic, partition, partition))
		r.produceTo(partition, 1, []byte("x"))
	}
	var failures atomic.Int32
	var healed atomic.Bool
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if r.cluster.KeepControl(); r.cluster.CurrentNode() == 1 || healed.Load() {
			return nil, nil, false
		}
		failures.Add(1)
		return nil, errors.New("closes the connection"), true
	})
	reader := r.followBoth(testBudget)
	expect := func(partition int32) {
		r.poll(reader, func(records []*kgo.Record) {
			if len(records) != 1 || records[0].Partition != partition {
				t.Fatalf("%v in place of a record of partition %d", records, partition)
			}
		})
	}
	for expect(1); failures.Load() < 3; expect(1) {
		r.produceTo(1, 1, []byte("x"))
	}
	if err := reader.Stalled(firstLookUpPause); err == nil || !strings.Contains(err.Error(), "events/0 from broker 0") || reader.Stalled(time.Hour) != nil {
		t.Errorf("the stall is told as %v, and as one of an hour: %v", err, reader.Stalled(time.Hour))
	}
	healed.Store(true)
	if expect(0); reader.Stalled(0) != nil {
		t.Errorf("still stalled: %v", reader.Stalled(0))
	}
}

func TestARefusalThatIsWaitedOutIsToldAsAStall(t *testing.T) {
	r := newRig(t)
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		answer := request.ResponseKind().(*kmsg.FetchResponse)
		answer.Topics = []kmsg.FetchResponseTopic{{TopicID: request.(*kmsg.FetchRequest).Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.CorruptMessage.Code}}}}
		return answer, nil, true
	})
	for p, want := range map[Partition]error{{topic, 0}: kerr.CorruptMessage, {topic, 9}: kerr.LeaderNotAvailable} {
		reader, err := r.client.Follow(map[Partition]Position{p: {LeaderEpoch: -1}}, testBudget)
		r.must(err)
		ctx, cancel := context.WithCancel(r.ctx)
		var polling sync.WaitGroup
		polling.Go(func() { _, _ = reader.Poll(ctx) })
		r.Cleanup(func() { cancel(); polling.Wait(); reader.Close() })
		r.await(want.Error(), func() bool { return errors.Is(reader.Stalled(firstLookUpPause), want) })
	}
}

func TestATopicWithoutAnIDIsFetchedByName(t *testing.T) {
	r := newRig(t)
	r.produce(1, 5, []byte("x"))
	if records, _, err := r.client.Fetch(r.ctx, Partition{topic, 0}, [16]byte{}, 0, testBudget); len(records) != 5 || err != nil {
		t.Errorf("%d records, %v", len(records), err)
	}
}

func TestEveryCodecIsUnpackedIntoBuffersThatAreUsedAgain(t *testing.T) {
	r := newRig(t)
	valueAt := func(offset int64) []byte { return bytes.Repeat([]byte{byte(offset)}, 1<<(8+offset%12)) }
	var end int64
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(), kgo.NoCompression()} {
		producer, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(0))
		r.must(err)
		defer producer.Close()
		for range 30 {
			r.must(producer.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Value: valueAt(end)}).FirstErr())
			end++
		}
	}
	for reader, next := r.follow(Position{LeaderEpoch: -1}), int64(0); next < end; {
		r.poll(reader, func(records []*kgo.Record) {
			next = r.expectRun(records, next, testBudget)
			for _, record := range records {
				if !bytes.Equal(record.Value, valueAt(record.Offset)) {
					t.Errorf("offset %d has another value", record.Offset)
				}
			}
		})
	}
}

// franz-go's own consumer is the reference for which records are committed.
func TestReadersSkipTheSameTransactionsAsAConsumer(t *testing.T) {
	r := newRig(t)
	// kfake leaves the aborted transactions out of an answer that MaxBytes has cut short. The limit for a partition stays.
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		request.(*kmsg.FetchRequest).MaxBytes = 1 << 30
		return nil, nil, false
	})
	var producers [3]*kgo.Client
	for i := range producers {
		producer, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.TransactionalID(strconv.Itoa(i)), kgo.ProducerLinger(0))
		r.must(err)
		defer producer.Close()
		r.must(producer.BeginTransaction())
		producers[i] = producer
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		producer := producers[random.IntN(len(producers))]
		r.must(producer.ProduceSync(r.ctx, &kgo.Record{Topic: topic, Value: noise(random.IntN(4000))}).FirstErr())
		if random.IntN(3) == 0 {
			r.must(producer.EndTransaction(r.ctx, random.IntN(2) == 0))
			r.must(producer.BeginTransaction())
		}
	}
	for _, producer := range producers {
		r.must(producer.EndTransaction(r.ctx, kgo.TryAbort))
	}
	end := r.cluster.PartitionInfo(topic, 0).HighWatermark

	var want, followed, fetched []int64
	note := func(offsets *[]int64) func([]*kgo.Record) {
		return func(records []*kgo.Record) {
			for _, record := range records {
				if !record.Attrs.IsControl() {
					*offsets = append(*offsets, record.Offset)
				}
			}
		}
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	r.must(err)
	defer consumer.Close()
	for last := int64(-1); last < end-1; {
		records := consumer.PollFetches(r.ctx).Records()
		r.must(r.ctx.Err())
		note(&want)(records)
		last = records[len(records)-1].Offset
	}
	for reader, ended := r.followBoth(0), false; !ended; {
		ended = r.poll(reader, note(&followed)).EndsBacklog
	}
	for offset := int64(0); offset < end; {
		var records []*kgo.Record
		records, offset, err = r.client.Fetch(r.ctx, Partition{topic, 0}, r.topicID(), offset, 5000)
		r.must(err)
		note(&fetched)(records)
	}
	if len(want) < 30 || len(want) > 120 || !slices.Equal(followed, want) || !slices.Equal(fetched, want) {
		t.Errorf("followed %v\nfetched %v\nwant %v", followed, fetched, want)
	}
}
