package testcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/integration/testcluster/kafkaproxy"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

// OffsetsTopic has one partition, whose leader coordinates all groups. It exists once a group does.
const OffsetsTopic = "__consumer_offsets"

// HoldMetadata keeps the controller's news from one of several brokers. It stays
// in the cluster, and goes on answering by what it knew.
func (n *BrokerNode) HoldMetadata() {
	n.stale.Store(true)
	if n.news != nil {
		n.news.Inject(proxy.Hold)
	}
}

// ReleaseMetadata lets the broker catch up.
func (n *BrokerNode) ReleaseMetadata() {
	n.stale.Store(false)
	if n.news != nil {
		n.news.Heal()
	}
}

// relayMetadata returns the address of a relay to the KRaft controller. It passes
// a stale broker's heartbeats, and holds the answers to its fetches of the metadata log.
func (b *Broker) relayMetadata(controller string) (string, error) {
	relay, err := kafkaproxy.Start(controller)
	if err != nil {
		return "", err
	}
	b.controller.releases = append(b.controller.releases, func() {
		b.each((*BrokerNode).ReleaseMetadata)
		relay.Close()
	})
	relay.Handle(kmsg.Fetch, func(call *kafkaproxy.Call) kmsg.Response {
		answer := call.Forward()
		for _, n := range b.Nodes {
			for call.ClientID == fmt.Sprint("raft-client-", n.ID) && n.stale.Load() {
				time.Sleep(pollInterval)
			}
		}
		return answer
	})
	return relay.Address(), nil
}

// MoveLeaders has a node, once it is in sync, elected for all partitions of the
// topics. It returns when the node leads them.
func (b *Broker) MoveLeaders(ctx context.Context, to *BrokerNode, topics ...string) error {
	return b.Admin(func(admin *kadm.Client) error {
		return persist(ctx, func() error {
			moves, elections, err := to.movesToLead(ctx, topics)
			if err != nil || len(moves) == 0 {
				return err
			}
			// Only the order of the replicas changes, and an election prefers the first.
			if _, err = checked(admin.AlterPartitionAssignments(ctx, moves)); err == nil {
				_, err = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, elections)
			}
			return errors.Join(fmt.Errorf("move the leaders of %q to broker %d: %w", topics, to.ID, kerr.LeaderNotAvailable), err)
		})
	})
}

func (n *BrokerNode) movesToLead(ctx context.Context, topics []string) (moves kadm.AlterPartitionAssignmentsReq, elections kadm.TopicsSet, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	metadata, err := ask[*kmsg.MetadataResponse](ctx, n, request)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range metadata.Topics {
		err = errors.Join(err, kerr.ErrorForCode(topic.ErrorCode))
		for _, p := range topic.Partitions {
			if p.Leader != n.ID {
				others := slices.DeleteFunc(p.Replicas, func(id int32) bool { return id == n.ID })
				moves.Assign(*topic.Topic, p.Partition, append([]int32{n.ID}, others...))
				elections.Add(*topic.Topic, p.Partition)
			}
		}
	}
	return moves, elections, err
}

// ask sends a request to one node, whatever its metadata says.
func ask[Response kmsg.Response](ctx context.Context, n *BrokerNode, request kmsg.Request) (response Response, _ error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address(n.port)))
	if err != nil {
		return response, err
	}
	defer client.Close()
	answer, err := client.SeedBrokers()[0].Request(ctx, request)
	if err != nil {
		return response, fmt.Errorf("ask broker %d: %w", n.ID, err)
	}
	return answer.(Response), nil
}
