package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/internal/retry"
)

// electionPatience is how long a question waits for a partition's new leader.
const electionPatience = 1500 * time.Millisecond

// question is put to one broker, about partitions that it leads. It names their
// epochs, so that the broker refuses it if either side's metadata is out of date.
type question[T any] func(ctx context.Context, broker *kgo.Broker, led map[Partition]leader) (map[Partition]outcome[T], error)

// askLeaders asks, for each partition, a leader whose epoch is at least that of
// the position. With an error it still returns the answers that it has.
func askLeaders[T any](ctx context.Context, c *Client, positions map[Partition]Position, ask question[T]) (map[Partition]T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers, pending := make(map[Partition]T, len(positions)), maps.Clone(positions)
	for start, pause := time.Now(), firstLookUpPause; len(pending) > 0; pause *= 2 {
		found, err := c.lookUp(ctx, TopicNames(Sorted(pending)))
		if err != nil {
			return answers, err
		}
		outcomes := askOnce(ctx, c.requests, found, pending, ask)
		for _, p := range Sorted(pending) {
			if o := outcomes[p]; o.err == nil {
				answers[p] = o.value
				delete(pending, p)
			} else if err == nil {
				err = fmt.Errorf("%s: %w", p, o.err)
			}
		}
		if err != nil && (!isPassing(err) || time.Since(start)+pause > electionPatience || retry.Sleep(ctx, pause) != nil) {
			return answers, err
		}
	}
	return answers, nil
}

func askOnce[T any](ctx context.Context, client *kgo.Client, found layouts, positions map[Partition]Position, ask question[T]) map[Partition]outcome[T] {
	outcomes, byBroker := map[Partition]outcome[T]{}, map[int32]map[Partition]leader{}
	for p, position := range positions {
		l, err := found.leaderOf(p, position.LeaderEpoch)
		if err != nil {
			outcomes[p] = outcome[T]{err: err}
			continue
		}
		if byBroker[l.broker] == nil {
			byBroker[l.broker] = map[Partition]leader{}
		}
		byBroker[l.broker][p] = l
	}
	var asking sync.WaitGroup
	var mu sync.Mutex
	for id, led := range byBroker {
		asking.Go(func() {
			answered, err := ask(ctx, client.Broker(int(id)), led)
			if err != nil {
				client.ForceMetadataRefresh() // the broker may have moved
			}
			mu.Lock()
			defer mu.Unlock()
			for p := range led {
				o, found := answered[p]
				if !found {
					o.err = fmt.Errorf("broker %d: %w", id, cmp.Or(err, errNoAnswer))
				}
				outcomes[p] = o
			}
		})
	}
	asking.Wait()
	return outcomes
}

// unread stands for partitions of which no epoch has been seen.
func unread(partitions []Partition) map[Partition]Position {
	positions := make(map[Partition]Position, len(partitions))
	for _, p := range partitions {
		positions[p] = Position{LeaderEpoch: -1}
	}
	return positions
}

// lacks reports whether a broker is known not to serve a kind of request.
func lacks(ctx context.Context, broker kmsg.Requestor, key kmsg.Key) bool {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "chute", "0"
	versions, err := request.RequestWith(ctx, broker)
	return err == nil && versions.ErrorCode == 0 &&
		!slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() })
}
