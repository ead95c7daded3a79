package kafka

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const topic = "events"

// rig is a Client on a fake cluster, whose one topic has two partitions.
type rig struct {
	*testing.T
	// ctx ends a test that would hang.
	ctx     context.Context
	cluster *kfake.Cluster
	client  *Client
}

func newRig(t *testing.T, options ...kfake.Opt) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx}
	var err error
	r.cluster, err = kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(2, topic), kfake.GroupMinSessionTimeout(time.Second)}, options...)...)
	r.must(err)
	t.Cleanup(r.cluster.Close)
	r.client = r.newClient("", topic)
	return r
}

func (r *rig) newClient(instanceID string, topics ...string) *Client {
	client, err := New(Options{Brokers: r.cluster.ListenAddrs(), Group: "group", Topics: topics, InstanceID: instanceID, SessionTimeout: 3 * time.Second})
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for !done() {
		select {
		case <-r.ctx.Done():
			r.Fatalf("still waiting for %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// produce writes batches of n equal records to the first partition.
func (r *rig) produce(batches, n int, value []byte) {
	r.Helper()
	producer, err := kgo.NewClient(kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ManualFlushing())
	r.must(err)
	defer producer.Close()
	for range batches {
		promise := kgo.AbortingFirstErrPromise(producer)
		for range n {
			producer.Produce(r.ctx, &kgo.Record{Topic: topic, Value: value}, promise.Promise())
		}
		r.must(producer.Flush(r.ctx))
		r.must(promise.Err())
	}
}

func (r *rig) topicID() [16]byte { return r.cluster.TopicInfo(topic).TopicID }

func TestTopicsLeavesOutThoseThatDoNotExistAndCreatesNone(t *testing.T) {
	r := newRig(t, kfake.AllowAutoTopicCreation())
	topics, err := r.client.Topics(r.ctx, []string{"absent", topic})
	if err != nil || len(topics) != 1 || topics[topic] != (Topic{ID: r.topicID(), Partitions: 2}) || r.cluster.TopicInfo("absent") != nil {
		t.Errorf("%v, %v", topics, err)
	}
}

func TestBoundsCoverEveryPartitionOrFail(t *testing.T) {
	r := newRig(t)
	r.produce(2, 5, []byte("x"))
	r.must(r.cluster.DeleteRecords(topic, 0, 3))
	bounds, err := r.client.Bounds(r.ctx, []Partition{{topic, 0}})
	if err != nil || bounds[Partition{topic, 0}] != (Bounds{Start: 3, Stable: 10, End: 10}) {
		t.Errorf("%v, %v", bounds, err)
	}
	if bounds, err := r.client.Bounds(r.ctx, []Partition{{topic, 0}, {topic, 2}}); err == nil {
		t.Errorf("a partition that does not exist has bounds: %v", bounds)
	}
}
