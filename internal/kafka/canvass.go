package kafka

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// canvassPatience is how long a silent broker keeps the next from being asked.
const canvassPatience = 200 * time.Millisecond

var errDisagreement = errors.New("no two brokers that answer agree, so the metadata of one is out of date")

// canvass asks one broker after another until settled finds that enough of their
// answers agree: two, unless the cluster is one broker. A broker that is cut off
// from the controller goes on answering by what it knew, and nothing in its answer shows that.
func canvass[Answer kmsg.Response](ctx context.Context, client *kgo.Client, question func() kmsg.Request, settled func(answers []Answer, enough int) bool) error {
	brokers := client.DiscoveredBrokers()
	if len(brokers) == 0 {
		if _, err := metadataRequest([]string{}).RequestWith(ctx, client); err != nil {
			return err
		}
		brokers = client.DiscoveredBrokers()
	}
	rand.Shuffle(len(brokers), func(i, j int) { brokers[i], brokers[j] = brokers[j], brokers[i] })
	enough, unanswered, replies := min(len(brokers), 2), 0, make(chan outcome[kmsg.Response], len(brokers))
	askNext := func() {
		if len(brokers) == 0 {
			return
		}
		broker := brokers[0]
		brokers, unanswered = brokers[1:], unanswered+1
		go func() {
			// To give up a request would close its connection, on which a commit may be under way.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
			defer cancel()
			answer, err := broker.RetriableRequest(ctx, question())
			replies <- outcome[kmsg.Response]{answer, err}
		}()
	}
	for range enough {
		askNext()
	}
	var answers []Answer
	var fault error
	for patience := time.Tick(canvassPatience); unanswered > 0; {
		select {
		case <-ctx.Done():
			client.ForceMetadataRefresh() // the list of brokers may be out of date
			return cmp.Or(fault, context.Cause(ctx))
		case <-patience:
			askNext()
		case reply := <-replies:
			if unanswered--; reply.err != nil {
				fault = reply.err
			} else if answers = append(answers, reply.value.(Answer)); settled(answers, enough) {
				return nil
			}
			if reply.err != nil || len(answers) >= enough {
				askNext()
			}
		}
	}
	client.ForceMetadataRefresh()
	if len(answers) < enough {
		return cmp.Or(fault, errNoAnswer)
	}
	return errors.Join(errDisagreement, fault)
}

// outcome is a broker's answer to one request, or for one partition.
type outcome[T any] struct {
	value T
	err   error
}

// agreed returns a value that so many of the answers give.
func agreed[Answer any, Value comparable](answers []Answer, enough int, valueOf func(Answer) Value) (value Value, found bool) {
	votes := map[Value]int{}
	for _, answer := range answers {
		value = valueOf(answer)
		if votes[value]++; votes[value] >= enough {
			return value, true
		}
	}
	return value, false
}
