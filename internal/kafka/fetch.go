package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Fetch reads some committed records of a partition from offset on, about budget
// bytes at most, and returns the position after them. Unlike a Reader it shows
// progress over stretches without a record: compacted, aborted, or only markers.
func (c *Client) Fetch(ctx context.Context, p Partition, topicID [16]byte, offset int64, budget int) (records []*kgo.Record, next int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := c.fetchFromLeader(ctx, p, topicID, offset)
	if err == nil {
		records, next, err = unpackSome(p, offset, answer, budget)
	}
	if err != nil {
		c.lately.Store(nil)
		return nil, offset, fmt.Errorf("read %s at offset %d: %w", p, offset, err)
	}
	return slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsControl() }), next, nil
}

func unpackSome(p Partition, offset int64, answer *kmsg.FetchResponseTopicPartition, budget int) ([]*kgo.Record, int64, error) {
	var packer packer
	end, err := packer.pack(p, Position{Offset: offset}, answer)
	if err != nil {
		return nil, offset, err
	}
	var all run
	for _, part := range packer.runs {
		all.segments = append(all.segments, part.segments...)
	}
	records, err := all.unpack(NewBuffers(max(budget-len(answer.RecordBatches), 0)))
	if len(all.segments) > 0 {
		end.Offset = all.segments[0].from
	}
	return records, end.Offset, err
}

func (c *Client) fetchFromLeader(ctx context.Context, p Partition, topicID [16]byte, offset int64) (*kmsg.FetchResponseTopicPartition, error) {
	found, err := c.lookUpLately(ctx, []string{p.Topic})
	if err != nil {
		return nil, err
	}
	leader, err := found.leaderOf(p, -1)
	if err != nil {
		return nil, err
	}
	request := newFetchRequest(1 << 20)
	addToFetch(request, p, topicID, offset, leader.epoch)
	answers, err := c.sendFetch(ctx, redialling{c.requests.Broker(int(leader.broker))}, request)
	switch {
	case err != nil:
		return nil, err
	case answers[p] == nil:
		return &kmsg.FetchResponseTopicPartition{}, nil
	}
	return answers[p], kerr.ErrorForCode(answers[p].ErrorCode)
}

// redialling asks again when a connection ends, as it does once its login has expired.
type redialling struct{ broker *kgo.Broker }

func (r redialling) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return r.broker.RetriableRequest(ctx, request)
}

// newFetchRequest asks for committed records, outside any fetch session.
func newFetchRequest(size int) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = 500, 1, int32(size)
	request.IsolationLevel, request.SessionEpoch = 1, -1
	return request
}

// addToFetch keeps the order, in which the broker fills its answer. A topic may thus be named more than once.
func addToFetch(request *kmsg.FetchRequest, p Partition, topicID [16]byte, offset int64, epoch int32) {
	if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.Topic, TopicID: topicID})
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.CurrentLeaderEpoch, partition.PartitionMaxBytes = p.Number, offset, epoch, request.MaxBytes
	topic := &request.Topics[len(request.Topics)-1]
	topic.Partitions = append(topic.Partitions, partition)
}

const lastFetchByName = 12

// fetchByName is for topics without ids, as under an inter.broker.protocol.version
// before 2.8. Such brokers still offer the versions that know topics by id alone.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return lastFetchByName }

// sendFetch returns no partitions if the client is over a quota; franz-go delays the next request.
func (c *Client) sendFetch(ctx context.Context, broker kmsg.Requestor, request *kmsg.FetchRequest) (map[Partition]*kmsg.FetchResponseTopicPartition, error) {
	var sent kmsg.Request = request
	if slices.ContainsFunc(request.Topics, func(topic kmsg.FetchRequestTopic) bool { return topic.TopicID == [16]byte{} }) {
		sent = fetchByName{request}
	}
	answer, err := broker.Request(ctx, sent)
	if err != nil {
		return nil, err
	}
	response := answer.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	if len(response.Topics) == 0 && response.ThrottleMillis == 0 {
		return nil, errNoAnswer
	}
	if response.Version <= lastFetchByName {
		if err := c.confirmIDs(ctx, request); err != nil {
			return nil, err
		}
	}
	names := map[[16]byte]string{}
	for _, topic := range request.Topics {
		names[topic.TopicID] = topic.Topic
	}
	answers := map[Partition]*kmsg.FetchResponseTopicPartition{}
	for _, topic := range response.Topics {
		if topic.Topic == "" { // newer versions answer by id
			topic.Topic = names[topic.TopicID]
		}
		for i, partition := range topic.Partitions {
			answers[Partition{topic.Topic, partition.Partition}] = &topic.Partitions[i]
		}
	}
	return answers, nil
}

// confirmIDs stands in for a broker before Kafka 3.1, which serves whatever topic has the name by now.
func (c *Client) confirmIDs(ctx context.Context, request *kmsg.FetchRequest) error {
	identified := slices.DeleteFunc(slices.Clone(request.Topics), func(topic kmsg.FetchRequestTopic) bool { return topic.TopicID == [16]byte{} })
	if len(identified) == 0 {
		return nil
	}
	// All of the pipeline's topics, so that one look-up serves the fetches from every broker.
	names := slices.Clone(c.options.Topics)
	for _, topic := range identified {
		if !slices.Contains(names, topic.Topic) {
			names = append(names, topic.Topic)
		}
	}
	found, err := c.lookUpLately(ctx, names)
	for _, topic := range identified {
		if err == nil && found[topic.Topic].id != topic.TopicID {
			return fmt.Errorf("topic %s: %w", topic.Topic, kerr.UnknownTopicID)
		}
	}
	return err
}
