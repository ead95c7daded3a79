package integration

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/kafkaproxy"
)

// TestKafkaQuirks has a proxy or a fake answer as hosted services, and brokers in trouble, do.
func TestKafkaQuirks(t *testing.T) {
	t.Parallel()
	onTwoShards{
		"a policy caps the size of messages":     cappedMessageSize,
		"a policy that cannot be met is quoted":  unmetPolicy,
		"OffsetForLeaderEpoch is not served":     withoutEpochRequests,
		"compressed batches are refused":         withoutCompression,
		"a new partition has no leader at start": leaderlessAtStart(0),
		"an old one has no leader at start":      leaderlessAtStart(100),
		"every request bears kafka.client_id":    ownClientID,
		"a goodbye that is lost is said again":   lostGoodbye,
		"a replay that keeps failing backs off":  failingReplay,
	}.run(t)
}

// switchTo gives the scenario a cluster of its own, with an empty topic.
func (s *scenario) switchTo(o testcluster.BrokerOptions) {
	s.Helper()
	s.broker = testcluster.NewBroker(s, o)
	s.must(s.broker.CreateTopic(s.Context(), s.name, s.partitions, nil))
}

// topicPolicy refuses a topic for which objection has words.
func topicPolicy(objection func(settings map[string]string) string) kafkaproxy.Handler {
	return func(call *kafkaproxy.Call) kmsg.Response {
		topic, settings := call.Request.(*kmsg.CreateTopicsRequest).Topics[0], map[string]string{}
		for _, setting := range topic.Configs {
			settings[setting.Name] = *setting.Value
		}
		words := objection(settings)
		if words == "" {
			return call.Forward()
		}
		answer := call.Request.ResponseKind().(*kmsg.CreateTopicsResponse)
		answer.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic.Topic, ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: &words}}
		return answer
	}
}

func unmetPolicy(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	proxy, proxied := s.kafkaProxy()
	const words = "retention must be limited here"
	proxy.Handle(kmsg.CreateTopics, topicPolicy(func(settings map[string]string) string {
		return map[string]string{"-1": words}[settings["retention.ms"]]
	}))
	runCheck(t, s.config(proxied), 1).expect(check.Fault, "dead_letters", words)
	s.awaitWaiting(s.start(proxied), words)
}

func cappedMessageSize(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.alterTopic(s.name, "max.message.bytes", "3000000")
	proxy, proxied := s.kafkaProxy()
	proxy.Handle(kmsg.CreateTopics, topicPolicy(func(settings map[string]string) string {
		if limit, _ := strconv.Atoi(settings["max.message.bytes"]); limit > 4000000 {
			return "max.message.bytes may be 4000000 at most"
		}
		return ""
	}))
	s.send("bad")
	s.start(proxied)
	s.awaitCommitted()
	if limit, letters := s.topicSettings(s.letterTopic())["max.message.bytes"], s.deadLetters(); limit != "3000000" || len(letters) != 1 {
		t.Errorf("the topic takes %s bytes, and holds %v", limit, letters)
	}
}

func withoutEpochRequests(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 2)
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16(), -1)
	s.switchTo(testcluster.BrokerOptions{Kind: testcluster.Kfake, Kfake: []kfake.Opt{kfake.MaxVersions(versions)}})
	s.produce(100)
	s.crashWithOpenBatch(100)
	s.produce(100)
	s.start(restartable())
	s.verify()
}

func withoutCompression(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	proxy, proxied := s.kafkaProxy()
	var refusals atomic.Int32
	proxy.Handle(kmsg.Produce, func(call *kafkaproxy.Call) kmsg.Response {
		topic := call.Request.(*kmsg.ProduceRequest).Topics[0]
		var batch kmsg.RecordBatch
		if batch.ReadFrom(topic.Partitions[0].Records) != nil || batch.Attributes&7 == 0 {
			return call.Forward()
		}
		refusals.Add(1)
		answer := call.Request.ResponseKind().(*kmsg.ProduceResponse)
		answer.Topics = []kmsg.ProduceResponseTopic{{
			Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.UnsupportedForMessageFormat.Code}},
		}}
		return answer
	})
	s.start(proxied)
	for range 2 {
		s.send(strings.Repeat("bad ", 1000))
		s.awaitCommitted()
	}
	if letters := s.deadLetters(); len(letters) != 2 || refusals.Load() != 1 {
		t.Errorf("%d letters after %d refusals", len(letters), refusals.Load())
	}
}

func leaderlessAtStart(storedBefore int) func(*testing.T, *testcluster.Cluster) {
	return func(t *testing.T, cluster *testcluster.Cluster) {
		s := newNumberedScenario(t, cluster, 2)
		if storedBefore > 0 {
			s.storeAndStop(storedBefore)
		}
		proxy, proxied := s.kafkaProxy()
		proxy.Handle(kmsg.Metadata, func(call *kafkaproxy.Call) kmsg.Response {
			answer := call.Forward()
			if answer == nil {
				return nil
			}
			for _, topic := range answer.(*kmsg.MetadataResponse).Topics {
				for i := range topic.Partitions {
					if p := &topic.Partitions[i]; *topic.Topic == s.name && p.Partition == 0 {
						p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
					}
				}
			}
			return answer
		})
		s.produce(100)
		chute := s.start(proxied)
		s.awaitAnswer("SELECT count() FROM @.events", fmt.Sprint(storedBefore+50))
		s.awaitWaiting(chute, s.name+"/0: LEADER_NOT_AVAILABLE")
		proxy.Handle(kmsg.Metadata, nil)
		s.verify()
	}
}

func ownClientID(t *testing.T, cluster *testcluster.Cluster) {
	const id = "events,ws_az=us-east-1a"
	s := newNumberedScenario(t, cluster, 2)
	proxy, proxied := s.kafkaProxy()
	var seen sync.Map
	for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.OffsetCommit, kmsg.Fetch} {
		proxy.Handle(key, func(call *kafkaproxy.Call) kmsg.Response {
			seen.Store(call.ClientID, key)
			return call.Forward()
		})
	}
	// Neither may take the other for a writer to another table.
	s.awaitShares(2, s.start(proxied, keys{"kafka.client_id": id}), s.start())
	s.produce(100)
	s.verify()
	for given, key := range seen.Range {
		if given != id && !strings.HasSuffix(given.(string), ","+id) {
			t.Errorf("%s came from %q", key.(kmsg.Key).Name(), given)
		}
	}
}

// lostGoodbye is the death of a coordinator: a commit goes unanswered, and the next one is not found until the member has given up.
func lostGoodbye(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	proxy, proxied := s.kafkaProxy()
	s.produce(100)
	s.start(proxied, endlessSession())
	s.verify()
	proxy.Handle(kmsg.LeaveGroup, func(*kafkaproxy.Call) kmsg.Response { return nil })
	proxy.Handle(kmsg.JoinGroup, func(call *kafkaproxy.Call) kmsg.Response {
		proxy.Handle(kmsg.LeaveGroup, nil)
		proxy.Handle(kmsg.OffsetCommit, nil)
		return call.Forward()
	})
	proxy.Handle(kmsg.OffsetCommit, loseAnswer)
	s.produce(100)
	s.verify()
}

func failingReplay(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.produce(100)
	s.crashWithOpenBatch(100)
	proxy, proxied := s.kafkaProxy()
	// Each replay is stopped at its last step, until the test has looked at it.
	settling, refuse := make(chan struct{}), make(chan struct{})
	proxy.Handle(kmsg.OffsetCommit, func(call *kafkaproxy.Call) kmsg.Response {
		if !settlesBatch(call) {
			return call.Forward()
		}
		for _, step := range []chan struct{}{settling, refuse} {
			select {
			case step <- struct{}{}:
			case <-t.Context().Done():
				return nil
			}
		}
		commitPartitions(call)[0].Metadata = new(strings.Repeat("x", brokerMetadataLimit+1))
		return call.Forward()
	})
	chute := s.start(proxied, restartable())
	const replays = 8
	var refused time.Time
	for i := range replays {
		s.await("the next replay", func() bool {
			select {
			case <-settling:
				return true
			default:
				return false
			}
		})
		if state := s.awaitStatus(chute, func(daemon.PipelineStatus) bool { return true }).State; i > 0 && state != daemon.Waiting {
			t.Errorf("replay %d shows as %s", i+1, state)
		}
		if i == replays-1 {
			// The seventh pause is 1.1 s, give or take half.
			if pause := time.Since(refused); pause < 500*time.Millisecond {
				t.Errorf("the last replay ended %v after the one before", pause)
			}
			proxy.Handle(kmsg.OffsetCommit, nil)
		}
		refused = time.Now()
		<-refuse
	}
	s.verify()
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return status.State == daemon.Running })
}
