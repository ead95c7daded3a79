package integration

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/kafkaproxy"
)

// brokerMetadataLimit is the default of offset.metadata.max.bytes.
const brokerMetadataLimit = 4096

// These tests run no chute. They pin what Apache Kafka and franz-go do that the
// delivery protocol guards against.

func TestKafkaRefusesMetadataOver4096BytesForThatPartitionAloneWithoutAnError(t *testing.T) {
	t.Parallel()
	s := newScenario(t, new(testcluster.Cluster), 2)
	member := s.joinPlainly(s.broker.Address())
	ctx := kgo.PreCommitFnContext(t.Context(), func(request *kmsg.OffsetCommitRequest) error {
		for i, p := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].Metadata = new(strings.Repeat("x", brokerMetadataLimit+int(p.Partition)))
		}
		return nil
	})
	codes, err := s.commitPlainly(ctx, member, map[int32]int64{0: 5, 1: 5})
	if err != nil || codes[0] != nil || !errors.Is(codes[1], kerr.OffsetMetadataTooLarge) {
		t.Errorf("the commit gave %v, and for its partitions %v", err, codes)
	}
	if stored := s.offsets(); len(stored) != 1 || len(stored[0].Metadata) != brokerMetadataLimit {
		t.Errorf("%d offsets are stored, the first with %d bytes", len(stored), len(stored[0].Metadata))
	}
}

func TestKafkaAcceptsACommitForAPartitionThatHasMovedSinceFranzGoStampsTheNewGeneration(t *testing.T) {
	t.Parallel()
	s := newScenario(t, new(testcluster.Cluster), 2)
	var moved atomic.Pointer[int32]
	first := s.joinPlainly(s.broker.Address())
	_, owning := first.GroupMetadata()
	s.joinPlainly(s.broker.Address(), kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, added map[string][]int32) {
		if len(added[s.name]) > 0 {
			moved.Store(&added[s.name][0])
		}
	}))
	s.await("a partition to move", func() bool { return moved.Load() != nil })
	partition := *moved.Load()

	var stamped int32
	codes, err := s.commitPlainly(kgo.PreCommitFnContext(t.Context(), func(request *kmsg.OffsetCommitRequest) error {
		stamped = request.Generation
		return nil
	}), first, map[int32]int64{partition: 5})
	if err != nil || codes[partition] != nil || stamped <= owning || s.offsets()[partition].At != 5 {
		t.Errorf("in generation %d, after %d, the commit gave %v and %v", stamped, owning, err, codes)
	}

	// The generation in which the partition was owned is what the broker does refuse.
	codes, err = s.commitPlainly(kgo.PreCommitFnContext(t.Context(), func(request *kmsg.OffsetCommitRequest) error {
		request.Generation = owning
		return nil
	}), first, map[int32]int64{partition: 6})
	if err != nil || !errors.Is(codes[partition], kerr.IllegalGeneration) {
		t.Errorf("in the old generation the commit gave %v and %v", err, codes)
	}
}

func TestKafkaLetsTheFirstCopyOfACommitThatFranzGoResentOverwriteANewerOne(t *testing.T) {
	t.Parallel()
	s := newScenario(t, new(testcluster.Cluster), 1)
	proxy, _ := s.kafkaProxy()
	member := s.joinPlainly(proxy.Address())
	arrive := make(chan struct{})
	release := sync.OnceFunc(func() { close(arrive) })
	defer release()
	proxy.Handle(kmsg.OffsetCommit, func(call *kafkaproxy.Call) kmsg.Response {
		proxy.Handle(kmsg.OffsetCommit, nil)
		call.HangUp()
		<-arrive
		return call.Forward()
	})
	for _, offset := range []int64{5, 6} {
		if codes, err := s.commitPlainly(t.Context(), member, map[int32]int64{0: offset}); err != nil || codes[0] != nil || s.committed() != offset {
			t.Fatalf("the commit of %d gave %v and %v", offset, err, codes)
		}
	}
	release()
	s.await("the older offset to return", func() bool { return s.committed() == 5 })
}

func TestKafkaGivesFranzGoNothingOfARecreatedTopicUntilItIsPurged(t *testing.T) {
	t.Parallel()
	s := newScenario(t, new(testcluster.Cluster), 1)
	consumer := s.kafkaClient(kgo.ConsumeTopics(s.name), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }))
	poll := func() kgo.Fetches {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		return consumer.PollFetches(ctx)
	}
	s.send("old")
	if fetches := poll(); fetches.NumRecords() != 1 {
		t.Fatalf("no record, but %v", fetches.Err())
	}
	s.recreateTopic(1)
	s.send("new", "new", "new")
	for range 10 {
		consumer.ForceMetadataRefresh()
		if fetches := poll(); fetches.NumRecords() > 0 || !errors.Is(fetches.Err(), kerr.UnknownTopicID) {
			t.Fatalf("%d records and %v", fetches.NumRecords(), fetches.Err())
		}
	}
	consumer.PurgeTopicsFromClient(s.name)
	consumer.AddConsumeTopics(s.name)
	s.await("the new records", func() bool { return poll().NumRecords() == 3 })
}

func TestKafkaKeepsTheFirstClientIDOfAStaticMember(t *testing.T) {
	t.Parallel()
	s := newScenario(t, new(testcluster.Cluster), 1)
	for _, id := range []string{"first", "second"} {
		s.joinPlainly(s.broker.Address(), kgo.InstanceID("one"), kgo.ClientID(id)).Close()
	}
	if members := s.groupMembers(); len(members) != 1 || members[0].ClientID != "first" {
		t.Errorf("the members are %+v", members)
	}
}

// joinPlainly returns a member with franz-go's own retries, once it is in the group.
func (s *scenario) joinPlainly(address string, options ...kgo.Opt) *kgo.Client {
	s.Helper()
	member, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.ConsumerGroup(s.groupName()), kgo.ConsumeTopics(s.name),
		kgo.DisableAutoCommit(), kgo.HeartbeatInterval(200*time.Millisecond))...)
	s.must(err)
	s.Cleanup(member.Close)
	s.await("a generation", func() bool {
		_, generation := member.GroupMetadata()
		return generation > 0
	})
	return member
}

// commitPlainly returns each partition's error, and the one that franz-go reports.
func (s *scenario) commitPlainly(ctx context.Context, member *kgo.Client, at map[int32]int64) (codes map[int32]error, err error) {
	offsets, codes := map[int32]kgo.EpochOffset{}, map[int32]error{}
	for partition, offset := range at {
		offsets[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset}
	}
	member.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{s.name: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, answer *kmsg.OffsetCommitResponse, commitErr error) {
			if err = commitErr; err == nil {
				for _, p := range answer.Topics[0].Partitions {
					codes[p.Partition] = kerr.ErrorForCode(p.ErrorCode)
				}
			}
		})
	return codes, err
}
