package testcluster

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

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

// BrokerOptions describes a broker.
type BrokerOptions struct {
	Kind    BrokerKind
	Proxied bool              // advertise the broker through a proxy
	Config  map[string]string // more broker properties
	Kfake   []kfake.Opt       // more options, for Kfake only
	// Security, for ApacheKafka only, adds the listener of SecureAddress.
	Security *BrokerSecurity
}

// Broker is a Kafka cluster of one node, whose data is on disk.
type Broker struct {
	// Proxy is nil unless BrokerOptions.Proxied. The Broker's own clients go around it.
	Proxy *proxy.Proxy

	backend          brokerBackend
	port, listedPort int
	securePort       int
}

type brokerBackend interface {
	Kill()
	Freeze()
	Thaw()
	Restart(ctx context.Context) error
	tail() string
	close()
}

// StartBroker starts a broker without ClickHouse, and returns when it answers.
func StartBroker(ctx context.Context, o BrokerOptions) (*Broker, error) {
	site, err := newSite("kafka")
	if err != nil {
		return nil, err
	}
	b := new(Broker)
	if err := b.prepare(ctx, site, o); err != nil {
		site.release()
		return nil, err
	}
	if err := b.Restart(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) prepare(ctx context.Context, site *site, o BrokerOptions) (err error) {
	if err := site.reserve(&b.port); err != nil {
		return err
	}
	b.listedPort = b.port
	if o.Proxied {
		if b.Proxy, b.listedPort, err = site.proxyTo(address(b.port)); err != nil {
			return err
		}
	}
	switch o.Kind {
	case Kfake:
		b.backend = newFakeBroker(b, site, o)
	case ApacheKafka:
		b.backend, err = newApacheKafka(ctx, b, site, o)
	default:
		err = fmt.Errorf("broker kind %d is neither Kfake nor ApacheKafka", o.Kind)
	}
	return err
}

// Address is what the broker advertises: the proxy's address if there is one.
func (b *Broker) Address() string { return address(b.listedPort) }

// SecureAddress is the listener of BrokerOptions.Security. Address stays open to anyone, as a superuser.
func (b *Broker) SecureAddress() string { return address(b.securePort) }

// Kill stops the broker. Apache Kafka gets SIGKILL; kfake saves its state first.
func (b *Broker) Kill() { b.backend.Kill() }

// Freeze makes the broker silent, with its sockets open.
func (b *Broker) Freeze() { b.backend.Freeze() }

// Thaw lets a frozen broker go on.
func (b *Broker) Thaw() { b.backend.Thaw() }

// Restart kills the broker if it runs, and starts it on the same data and port.
func (b *Broker) Restart(ctx context.Context) error { return b.backend.Restart(ctx) }

// Close kills the broker and removes its data.
func (b *Broker) Close() { b.backend.close() }

// Fake returns the kfake cluster, for fault injection, or nil for Apache Kafka.
// Restart makes a new one.
func (b *Broker) Fake() *kfake.Cluster {
	if fake, ok := b.backend.(*fakeBroker); ok {
		return fake.cluster.Load()
	}
	return nil
}

// Client returns a client that no fault of the proxy reaches. The caller closes it.
func (b *Broker) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.Address()),
		kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address(b.port))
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
