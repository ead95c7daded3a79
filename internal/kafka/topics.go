package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// layoutLife is how long a series of fetches goes by one look-up.
const layoutLife = time.Second

// ErrOtherCluster means that the brokers' addresses have come to lead elsewhere.
var ErrOtherCluster = errors.New("the brokers now belong to another Kafka cluster, where the offsets read so far mean nothing: restart chute")

// Topic describes a topic.
type Topic struct {
	ID         [16]byte
	Partitions int32
}

// Each lists the partitions of the topic, which has the given name.
func (t Topic) Each(name string) []Partition {
	partitions := make([]Partition, t.Partitions)
	for i := range partitions {
		partitions[i] = Partition{name, int32(i)}
	}
	return partitions
}

// Topics describes those of the named topics that exist, or with nil all, from no cache.
func (c *Client) Topics(ctx context.Context, names []string) (map[string]Topic, error) {
	layouts, err := c.lookUp(ctx, names)
	if err != nil {
		return nil, err
	}
	topics := map[string]Topic{}
	for name, l := range layouts {
		switch {
		case errors.Is(l.err, kerr.UnknownTopicOrPartition):
		case l.err != nil:
			return nil, fmt.Errorf("describe topic %s: %w", name, l.err)
		default:
			topics[name] = Topic{ID: l.id, Partitions: int32(len(l.leaders))}
		}
	}
	return topics, nil
}

// identity is what brokers must agree on, since nothing tells the newer of two.
type identity struct {
	id  [16]byte
	err error
}

// layout is what the brokers say of a topic. It is never changed.
type layout struct {
	identity
	leaders map[int32]leader
	askedAt time.Time
}

type leader struct {
	broker, epoch int32
	topicID       [16]byte
	replicas      int
}

type layouts map[string]layout

// leaderOf fails unless the leader is at least as new as an epoch that has been seen.
func (ls layouts) leaderOf(p Partition, seen int32) (leader, error) {
	switch l, found := ls[p.Topic].leaders[p.Number]; {
	case ls[p.Topic].err != nil:
		return l, ls[p.Topic].err
	case !found, l.broker < 0:
		return l, kerr.LeaderNotAvailable
	case l.epoch >= 0 && l.epoch < seen:
		return l, fmt.Errorf("%w: they name broker %d with epoch %d, and epoch %d has been seen", errOldLeader, l.broker, l.epoch, seen)
	default:
		return l, nil
	}
}

var errOldLeader = errors.New("the brokers' metadata is out of date")

// lookUp believes that a topic exists, and its id, only from two brokers. Of their leaders it takes the newer.
func (c *Client) lookUp(ctx context.Context, names []string) (found layouts, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	askedAt := time.Now()
	var cluster *string
	settled := func(answers []*kmsg.MetadataResponse, enough int) (ok bool) {
		cluster = answers[len(answers)-1].ClusterID
		found, ok = mergeLayouts(answers, enough, askedAt)
		return ok
	}
	// This request also finds the brokers, or those that have joined the only one.
	if len(c.requests.DiscoveredBrokers()) < 2 {
		var answer *kmsg.MetadataResponse
		if answer, err = metadataRequest(names).RequestWith(ctx, c.requests); err == nil && len(answer.Brokers) < 2 {
			settled([]*kmsg.MetadataResponse{answer}, 1)
		}
	}
	if err == nil && found == nil {
		err = canvass(ctx, c.requests, func() kmsg.Request { return metadataRequest(names) }, settled)
	}
	if err != nil {
		return nil, fmt.Errorf("reach Kafka at %v: %w", c.options.Brokers, err)
	}
	if cluster != nil && !c.cluster.CompareAndSwap(nil, cluster) && *c.cluster.Load() != *cluster {
		return nil, ErrOtherCluster
	}
	return found, nil
}

func mergeLayouts(answers []*kmsg.MetadataResponse, enough int, askedAt time.Time) (merged layouts, ok bool) {
	merged = layouts{}
	each := make([]layouts, len(answers))
	for i, answer := range answers {
		each[i] = layoutsIn(answer)
		maps.Copy(merged, each[i])
	}
	for name := range merged {
		topic, found := agreed(each, enough, func(ls layouts) identity {
			if l, listed := ls[name]; listed {
				return l.identity
			}
			return identity{err: kerr.UnknownTopicOrPartition}
		})
		if !found {
			return nil, false
		}
		newest := map[int32]leader{}
		for _, ls := range each {
			for number, l := range ls[name].leaders {
				if known, seen := newest[number]; ls[name].identity == topic && (!seen || l.epoch > known.epoch || l.epoch == known.epoch && l.broker >= 0) {
					newest[number] = l
				}
			}
		}
		merged[name] = layout{topic, newest, askedAt}
	}
	return merged, len(answers) >= enough
}

func layoutsIn(metadata *kmsg.MetadataResponse) layouts {
	all := layouts{}
	for _, topic := range metadata.Topics {
		if topic.Topic == nil {
			continue
		}
		l := layout{identity: identity{topic.TopicID, kerr.ErrorForCode(topic.ErrorCode)}, leaders: map[int32]leader{}}
		for _, p := range topic.Partitions {
			l.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch, topic.TopicID, len(p.Replicas)}
		}
		all[*topic.Topic] = l
	}
	return all
}

// lookUpLately is lookUp, but may repeat an answer for layoutLife.
func (c *Client) lookUpLately(ctx context.Context, names []string) (layouts, error) {
	if last := c.lately.Load(); last != nil && !slices.ContainsFunc(names, func(name string) bool { return time.Since((*last)[name].askedAt) > layoutLife }) {
		return *last, nil
	}
	found, err := c.lookUp(ctx, names)
	if err == nil {
		c.lately.Store(&found)
	}
	return found, err
}

// metadataRequest asks for all topics if given nil.
func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
	}
	for i, name := range topics {
		request.Topics[i].Topic = &name
	}
	return request
}

// MissingTopics fails if some of the names are not among the existing topics.
func MissingTopics(names []string, existing map[string]Topic) error {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, exists := existing[name]
		return exists
	})
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("no such topic: %q", missing)
}
