package testcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	clusterID = "chute-test-cluster-AAA"
	// controllerID follows the ids of all brokers.
	controllerID = 100
)

// A restarted broker cannot register until its old session has ended. That must
// still outlast a pause on a loaded machine.
const kafkaProperties = `log.dirs=data
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,PEERS:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
auto.create.topics.enable=false
auto.leader.rebalance.enable=false
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
zookeeper.session.timeout.ms=6000
zookeeper.connection.timeout.ms=60000
replica.lag.time.max.ms=6000
replica.fetch.backoff.ms=100
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=%[1]d
offsets.topic.num.partitions=1
offsets.topic.replication.factor=%[2]d
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=%[2]d
transaction.state.log.min.isr=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608
log.initial.task.delay.ms=500
log.retention.check.interval.ms=500
log.index.size.max.bytes=1048576
num.network.threads=2
num.io.threads=4
`

// kafkaPlan is what the servers of one Apache Kafka cluster share.
type kafkaPlan struct {
	BrokerOptions
	kafkaInstallation
	// controller is the address of ZooKeeper, or of the KRaft controller.
	controller string
}

func (b *Broker) startApacheKafka(ctx context.Context, o BrokerOptions) (err error) {
	plan := &kafkaPlan{BrokerOptions: o}
	if plan.kafkaInstallation, err = findKafka(ctx, o.Version); err != nil {
		return err
	}
	switch {
	case plan.zooKeeper:
		err = b.addZooKeeper(plan)
	case o.Nodes > 1:
		err = b.addController(plan)
	}
	var servers []*server
	if b.controller != nil {
		servers = append(servers, b.controller)
	}
	for i := 0; i < o.Nodes && err == nil; i++ {
		var s *server
		s, err = b.addApacheBroker(plan)
		servers = append(servers, s)
	}
	if err != nil {
		return err
	}
	if plan.zooKeeper && o.Nodes > 1 {
		// The first to start becomes the controller, which must stay within reach when the first node is made stale.
		if err := plan.start(ctx, slices.Concat(servers[:1], servers[2:])); err != nil {
			return err
		}
		servers = servers[1:2]
	}
	return plan.start(ctx, servers)
}

func (p *kafkaPlan) start(ctx context.Context, servers []*server) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range servers {
		group.Go(func() error {
			if !p.zooKeeper && s == servers[0] {
				if err := p.formatController(ctx, s); err != nil {
					return err
				}
			}
			return s.Restart(ctx)
		})
	}
	return group.Wait()
}

func (b *Broker) addZooKeeper(plan *kafkaPlan) (err error) {
	if b.controller, err = newServer("kafka-zookeeper"); err != nil {
		return err
	}
	k := &Keeper{server: b.controller}
	if err := k.reserve(&k.port); err != nil {
		return err
	}
	plan.controller = address(k.port)
	k.ready, k.program = k.serving, plan.program(k.dir, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg")
	return k.write("zoo.cfg", fmt.Sprintf(zooKeeperConfig, loopback, k.port))
}

// addController makes a process of its own, so that any broker can be killed or kept in the dark.
func (b *Broker) addController(plan *kafkaPlan) (err error) {
	if b.controller, err = newServer("kafka-controller"); err != nil {
		return err
	}
	var port int
	if err := b.controller.reserve(&port); err != nil {
		return err
	}
	if plan.controller, err = b.relayMetadata(address(port)); err != nil {
		return err
	}
	b.controller.ready = func(context.Context) error { return nil } // the brokers wait for it
	properties := plan.kraft(controllerID, "controller", controllerID)
	properties["listeners"], properties["advertised.listeners"] = "CONTROLLER://"+address(port), "CONTROLLER://"+plan.controller
	return plan.configure(b.controller, properties)
}

func (b *Broker) addApacheBroker(plan *kafkaPlan) (*server, error) {
	s, err := newServer(fmt.Sprint("kafka", len(b.Nodes)))
	if err != nil {
		return nil, err
	}
	n, err := b.addNode(s, s.site, plan.Proxied)
	if err != nil {
		return nil, err
	}
	s.ready = func(ctx context.Context) error { return b.registered(ctx, n.ID) }
	var peerPort, controlPort int
	if err := s.reserve(&peerPort, &controlPort); err != nil {
		return nil, err
	}
	shared := ",PEERS://" + address(peerPort)
	if plan.Security != nil {
		shared += ",SASL_SSL://" + address(n.securePort)
	}
	listeners, advertised := "PLAINTEXT://"+address(n.port)+shared, "PLAINTEXT://"+n.Address()+shared

	var properties map[string]string
	switch {
	case plan.zooKeeper:
		// The controller pushes its news, to a listener of their own.
		var newsPort int
		if n.news, newsPort, err = s.proxyTo(address(controlPort)); err != nil {
			return nil, err
		}
		properties = map[string]string{"broker.id": fmt.Sprint(n.ID), "zookeeper.connect": plan.controller, "control.plane.listener.name": "CONTROLLER"}
		listeners, advertised = listeners+",CONTROLLER://"+address(controlPort), advertised+",CONTROLLER://"+address(newsPort)
		n.brokerBackend = zooKeeperBroker{s}
	case b.controller == nil:
		plan.controller = address(controlPort)
		properties, listeners = plan.kraft(n.ID, "broker,controller", n.ID), listeners+",CONTROLLER://"+plan.controller
	default:
		properties = plan.kraft(n.ID, "broker", controllerID)
		// That is all that the storage tool would write, and it spares a JVM.
		meta := fmt.Sprintf("version=1\ncluster.id=%s\nnode.id=%d\n", clusterID, n.ID)
		if err := errors.Join(os.Mkdir(s.path("data"), 0o750), s.write("data/meta.properties", meta)); err != nil {
			return nil, err
		}
	}
	properties["listeners"], properties["advertised.listeners"], properties["inter.broker.listener.name"] = listeners, advertised, "PEERS"
	if plan.Security != nil {
		maps.Copy(properties, plan.Security.properties(plan.zooKeeper))
	}
	return s, plan.configure(s, properties)
}

func (p *kafkaPlan) kraft(id int32, roles string, voter int32) map[string]string {
	return map[string]string{
		"node.id": fmt.Sprint(id), "process.roles": roles,
		"controller.listener.names": "CONTROLLER", "controller.quorum.voters": fmt.Sprintf("%d@%s", voter, p.controller),
	}
}

func (p *kafkaPlan) configure(s *server, properties map[string]string) error {
	maps.Copy(properties, p.Config)
	var text strings.Builder
	fmt.Fprintf(&text, kafkaProperties, minSessionTimeout.Milliseconds(), p.Nodes)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		fmt.Fprintf(&text, "%s=%s\n", name, strings.ReplaceAll(properties[name], "\n", `\n`))
	}
	s.program = p.program(s.dir, "kafka.Kafka", "server.properties")
	return s.write("server.properties", text.String())
}

func (p *kafkaPlan) formatController(ctx context.Context, s *server) error {
	tool := p.program(s.dir, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", "server.properties")
	return tool.complete(ctx, "kafka's storage tool", s.path("format.log"))
}

// registered succeeds once a broker knows that the controller has let it in.
func (b *Broker) registered(ctx context.Context, id int32) error {
	metadata, err := ask[*kmsg.MetadataResponse](ctx, b.Nodes[id], &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	if err == nil && !slices.ContainsFunc(metadata.Brokers, func(listed kmsg.MetadataResponseBroker) bool { return listed.NodeID == id }) {
		return fmt.Errorf("broker %d is still fenced", id)
	}
	return err
}

// zooKeeperBroker exits at its start while ZooKeeper still holds its last session.
type zooKeeperBroker struct{ *server }

func (z zooKeeperBroker) Restart(ctx context.Context) error {
	for start := time.Now(); ; {
		err := z.server.Restart(ctx)
		if err == nil || ctx.Err() != nil || time.Since(start) > startTimeout || !strings.Contains(z.Log(), "NodeExists") {
			return err
		}
	}
}
