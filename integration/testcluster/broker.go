package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

// minSessionTimeout lets tests of dead group members finish quickly.
const minSessionTimeout = 500 * time.Millisecond

// BrokerKind says which implementation of Kafka to run.
type BrokerKind int

// Kfake starts at once and injects faults, but is no evidence of what a real
// broker does. ApacheKafka needs Java and Maven, and seconds to start.
const (
	NoBroker BrokerKind = iota
	Kfake
	ApacheKafka
)

// BrokerOptions describes a Kafka cluster.
type BrokerOptions struct {
	Kind    BrokerKind
	Proxied bool              // advertise each broker through a proxy
	Config  map[string]string // more broker properties
	Kfake   []kfake.Opt       // more options, for Kfake only

	// The rest is for ApacheKafka only.

	// Version is one of KafkaVersions. The default is CHUTE_KAFKA_VERSION, or 3.9.
	Version string
	// Nodes is the number of brokers, by default 1. Each holds a replica of every topic that CreateTopic makes.
	Nodes int
	// Security adds the listener of SecureAddress.
	Security *BrokerSecurity
}

// Broker is a Kafka cluster, whose data is on disk. Its faults strike all of its nodes.
type Broker struct {
	Nodes []*BrokerNode
	// Proxy is the first node's.
	Proxy *proxy.Proxy

	// controller is ZooKeeper or a KRaft controller, unless the only node is its own. No fault strikes it.
	controller *server
}

// BrokerNode is one broker.
type BrokerNode struct {
	brokerBackend
	// ID is the node's place in Broker.Nodes.
	ID int32
	// Proxy is nil unless BrokerOptions.Proxied. The Broker's own clients go around it.
	Proxy *proxy.Proxy

	port, listedPort, securePort int
	// news carries the controller's word to one of several nodes.
	news  *proxy.Proxy
	stale atomic.Bool
}

type brokerBackend interface {
	Kill()
	Freeze()
	Thaw()
	Restart(ctx context.Context) error
	tail() string
	close()
}

// StartBroker starts Kafka without ClickHouse, and returns when every broker answers.
func StartBroker(ctx context.Context, o BrokerOptions) (*Broker, error) {
	b := new(Broker)
	var err error
	switch o.Nodes = cmp.Or(o.Nodes, 1); {
	case o.Kind == ApacheKafka:
		err = b.startApacheKafka(ctx, o)
	case o.Kind == Kfake && o.Nodes == 1:
		err = b.startKfake(ctx, o)
	default:
		err = errors.New("the broker must be ApacheKafka, or one node of Kfake")
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	b.Proxy = b.Nodes[0].Proxy
	return b, nil
}

// addNode gives a backend, which owns site, the ports that clients use.
func (b *Broker) addNode(backend brokerBackend, site *site, proxied bool) (n *BrokerNode, err error) {
	n = &BrokerNode{brokerBackend: backend, ID: int32(len(b.Nodes))}
	b.Nodes = append(b.Nodes, n)
	err = site.reserve(&n.port, &n.securePort)
	if n.listedPort = n.port; proxied && err == nil {
		n.Proxy, n.listedPort, err = site.proxyTo(address(n.port))
	}
	return n, err
}

// Address is what the node advertises: the proxy's address if there is one.
func (n *BrokerNode) Address() string { return address(n.listedPort) }

// Address is the first node's.
func (b *Broker) Address() string { return b.Nodes[0].Address() }

// Addresses returns every node's Address.
func (b *Broker) Addresses() (addresses []string) {
	for _, n := range b.Nodes {
		addresses = append(addresses, n.Address())
	}
	return addresses
}

// SecureAddress is the listener of BrokerOptions.Security. Address stays open to anyone, as a superuser.
func (b *Broker) SecureAddress() string { return address(b.Nodes[0].securePort) }

// Kill stops the brokers. Apache Kafka gets SIGKILL; kfake saves its state first.
func (b *Broker) Kill() { b.each((*BrokerNode).Kill) }

// Freeze makes the brokers silent, with their sockets open.
func (b *Broker) Freeze() { b.each((*BrokerNode).Freeze) }

// Thaw lets frozen brokers go on.
func (b *Broker) Thaw() { b.each((*BrokerNode).Thaw) }

// Restart kills the brokers that run, and starts all on the same data and ports.
func (b *Broker) Restart(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range b.Nodes {
		group.Go(func() error { return n.Restart(ctx) })
	}
	return group.Wait()
}

// Close kills the brokers and removes their data.
func (b *Broker) Close() {
	b.each((*BrokerNode).close)
	if b.controller != nil {
		b.controller.close()
	}
}

func (b *Broker) each(do func(*BrokerNode)) {
	for _, n := range b.Nodes {
		do(n)
	}
}

func (b *Broker) tail() string {
	var tails []string
	b.each(func(n *BrokerNode) { tails = append(tails, n.tail()) })
	return strings.Join(tails, "\nand that of the next broker:\n")
}

// Fake returns the kfake cluster, for fault injection, or nil for Apache Kafka.
// Restart makes a new one.
func (b *Broker) Fake() *kfake.Cluster {
	if fake, ok := b.Nodes[0].brokerBackend.(*fakeBroker); ok {
		return fake.cluster.Load()
	}
	return nil
}

// Client returns a client that no fault of a proxy reaches, and that dials no
// node whose metadata is stale. The caller closes it.
func (b *Broker) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.Addresses()...),
		kgo.Dialer(func(ctx context.Context, network, listed string) (net.Conn, error) {
			n := b.Nodes[max(slices.Index(b.Addresses(), listed), 0)]
			if n.stale.Load() {
				return nil, &net.OpError{Op: "dial", Net: network, Err: fmt.Errorf("broker %d is stale", n.ID)}
			}
			return new(net.Dialer).DialContext(ctx, network, address(n.port))
		}),
		kgo.MetadataMinAge(50 * time.Millisecond),
	}, options...)...)
}

// Admin calls do with an admin client, and closes that afterwards.
func (b *Broker) Admin(do func(*kadm.Client) error) error {
	client, err := b.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	return do(kadm.NewClient(client))
}
