package servers

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/chute-ingest/chute/integration/lab/feed"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// kafkaEngineXML keeps librdkafka from idling: for a second whenever its queue is
// full, and for a heartbeat's time before it learns that a second consumer joins.
const kafkaEngineXML = `<kafka><consumer>
  <fetch_queue_backoff_ms>10</fetch_queue_backoff_ms>
  <fetch_wait_max_ms>50</fetch_wait_max_ms>
  <heartbeat_interval_ms>100</heartbeat_interval_ms>
</consumer></kafka>`

// Layout describes servers to start on this machine.
type Layout struct {
	Shards, Replicas int
	ApacheKafka      bool
	// ForFaults gives up speed for servers that outlive a killed client, and a
	// kfake that holds the records itself and so can search them by time.
	ForFaults bool
	// Shielded is for servers that must also outlive a connection that chute gives up on a busy machine.
	Shielded bool
}

// Start starts servers, which run until Close.
func Start(ctx context.Context, l Layout) (*Servers, error) {
	o := testcluster.Options{Version: testcluster.Newest, Shards: l.Shards, Replicas: l.Replicas, Unshielded: !l.ForFaults && !l.Shielded, ServerXML: kafkaEngineXML}
	if l.Replicas > 1 {
		o.Keeper = testcluster.SharedKeeper
	}
	var shelf *feed.Shelf
	broker := "kfake"
	o.Broker.Kind = testcluster.Kfake
	switch {
	case l.ApacheKafka:
		broker, o.Broker.Kind = "Apache Kafka", testcluster.ApacheKafka
	case !l.ForFaults:
		shelf = new(feed.Shelf)
		broker, o.Broker.Kfake = "kfake with sendfile", []kfake.Opt{kfake.ListenFn(shelf.Listen), kfake.DataDir("")}
	}
	cluster, err := testcluster.Start(ctx, o)
	if err != nil {
		return nil, err
	}
	v := &Servers{
		Brokers: []string{cluster.Broker.Address()}, Cluster: testcluster.ClusterName,
		Shards: make([][]*Node, l.Shards), Login: Login{User: "default"}, own: cluster,
	}
	for _, n := range cluster.Nodes {
		v.Shards[n.Shard] = append(v.Shards[n.Shard], &Node{URL: "http://" + n.HTTPAddress(), Native: n.Address(), login: v.Login})
	}
	return v, v.open(ctx, fmt.Sprintf("%s, %d cores for everything", broker, runtime.GOMAXPROCS(0)), shelf)
}

// CPU is time used so far.
type CPU struct {
	Servers time.Duration // all ClickHouse nodes
	Broker  time.Duration // with this process, which holds kfake and does the polling
}

// CPU is zero for the user's servers, which have other work. It needs Linux.
func (v *Servers) CPU() (cpu CPU, err error) {
	if v.own == nil {
		return cpu, nil
	}
	for _, node := range v.own.Nodes {
		usage, err := node.Usage()
		if err != nil {
			return cpu, err
		}
		cpu.Servers += usage.CPU
	}
	var self syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &self); err != nil {
		return cpu, err
	}
	cpu.Broker, err = v.own.Broker.CPU()
	cpu.Broker += time.Duration(self.Utime.Nano() + self.Stime.Nano())
	return cpu, err
}

// Settle keeps earlier work out of the next run: this process's garbage, dirty
// pages, and whatever the servers still do about dropped tables.
func (v *Servers) Settle(ctx context.Context) error {
	const glance, patience = 100 * time.Millisecond, 3 * time.Second
	debug.FreeOSMemory()
	if v.own == nil {
		return nil
	}
	syscall.Sync()
	for waited := time.Duration(0); waited < patience && ctx.Err() == nil; waited += glance {
		before, err := v.CPU()
		if err != nil {
			return err
		}
		time.Sleep(glance)
		after, err := v.CPU()
		if err != nil || after.Servers+after.Broker-before.Servers-before.Broker < glance/4 {
			return err
		}
	}
	return context.Cause(ctx)
}
