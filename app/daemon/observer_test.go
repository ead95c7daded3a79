package daemon

import (
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/app/setup"
)

func TestWatchingAnIdlePipelineDoesNotLogInEachTime(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "events"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	var connections atomic.Int32
	cluster.ControlKey(kmsg.ApiVersions.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		connections.Add(1)
		return nil, nil, false
	})
	cfg := &config.Config{}
	cfg.Kafka.Brokers = cluster.ListenAddrs()
	r := &runner{config: setup.Pipeline{Config: cfg, Own: &config.Pipeline{Group: "group", TopicsPattern: "events"}}}

	const rounds = 20
	var o observer
	done := 0
	o.measure(t.Context(), r, func() bool { done++; return done < rounds })
	if watched := o.backlog.Load().Report().Watched; len(watched) != 3 || done != rounds || connections.Load() >= rounds || o.failures.Load() > 0 {
		t.Errorf("%d rounds took %d connections, failed %d times and saw %v", done, connections.Load(), o.failures.Load(), watched)
	}
}
