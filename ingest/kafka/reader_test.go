package kafka

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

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
		record.Recycle()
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

func TestPollKeepsToItsBudgetWhenRecordsChangeAndLeadersMove(t *testing.T) {
	r := newRig(t, kfake.NumBrokers(2))
	end := r.produceShiftingLog()
	reader := r.follow(Position{LeaderEpoch: -1})
	for polls, next := 1, int64(0); next < end; polls++ {
		records, err := reader.Poll(r.ctx)
		r.must(err)
		next = r.expectRun(records, next, testBudget)
		if polls%40 == 0 {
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
	if records, err := r.follow(Position{Offset: 2, LeaderEpoch: -1}).Poll(r.ctx); len(records) > 0 || !errors.Is(err, kerr.OffsetOutOfRange) {
		t.Errorf("%v, %v", records, err)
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
	records, err := r.follow(position).Poll(r.ctx)
	if _, cut := errors.AsType[*kgo.ErrDataLoss](err); !cut || len(records) > 0 {
		t.Errorf("%d records and %v", len(records), err)
	}
	surviving, err := r.client.Surviving(r.ctx, map[Partition]Position{{topic, 0}: position})
	if err != nil || surviving[Partition{topic, 0}] != 5 {
		t.Errorf("%v, %v", surviving, err)
	}
}

func TestPooledSlicesAreLargeEnoughAndLittleLarger(t *testing.T) {
	var pool slicePool[byte]
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		pool.put(make([]byte, random.IntN(5000)))
		n := random.IntN(5000)
		if s := pool.get(n); len(s) > 0 || cap(s) < n || cap(s) > max(n*3/2, 8) {
			t.Fatalf("length %d and capacity %d for %d", len(s), cap(s), n)
		}
	}
}
