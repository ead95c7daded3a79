package testcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// fakeBroker is kfake inside this process.
type fakeBroker struct {
	*site
	options []kfake.Opt
	cluster atomic.Pointer[kfake.Cluster]

	mu     sync.Mutex
	thawed chan struct{} // nil unless frozen
}

func (b *Broker) startKfake(ctx context.Context, o BrokerOptions) error {
	site, err := newSite("kafka")
	if err != nil {
		return err
	}
	f := &fakeBroker{site: site}
	n, err := b.addNode(f, site, o.Proxied)
	if err != nil {
		return err
	}
	f.options = append([]kfake.Opt{
		kfake.Ports(n.port),
		kfake.DataDir(site.path("data")),
		kfake.GroupMinSessionTimeout(minSessionTimeout),
		kfake.BrokerConfigs(o.Config),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			listener, err := net.Listen(network, address)
			return fakeListener{Listener: listener, broker: f, listedPort: n.listedPort}, err
		}),
	}, o.Kfake...)
	return f.Restart(ctx)
}

func (f *fakeBroker) Restart(ctx context.Context) error {
	f.Kill()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		cluster, err := kfake.NewCluster(f.options...)
		if err == nil {
			f.cluster.Store(cluster)
			return nil
		}
		// A child that was forked just now holds the old listener until its exec.
		if !errors.Is(err, syscall.EADDRINUSE) || ctx.Err() != nil {
			return fmt.Errorf("start kfake: %w", err)
		}
		time.Sleep(pollInterval)
	}
}

func (f *fakeBroker) Kill() {
	if cluster := f.cluster.Load(); cluster != nil {
		cluster.Close()
	}
	f.Thaw()
}

func (f *fakeBroker) Freeze() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.thawed == nil {
		f.thawed = make(chan struct{})
	}
}

func (f *fakeBroker) Thaw() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.thawed != nil {
		close(f.thawed)
		f.thawed = nil
	}
}

func (f *fakeBroker) awaitThaw() {
	f.mu.Lock()
	thawed := f.thawed
	f.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
}

func (f *fakeBroker) tail() string { return "" }

func (f *fakeBroker) close() {
	f.Kill()
	f.release()
}

type fakeListener struct {
	net.Listener
	broker     *fakeBroker
	listedPort int
}

// Addr is what kfake advertises.
func (l fakeListener) Addr() net.Addr {
	return &net.TCPAddr{IP: net.ParseIP(loopback), Port: l.listedPort}
}

func (l fakeListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return freezableConn{Conn: conn, broker: l.broker}, nil
}

type freezableConn struct {
	net.Conn
	broker *fakeBroker
}

func (c freezableConn) Read(p []byte) (int, error) {
	defer c.broker.awaitThaw()
	return c.Conn.Read(p)
}

func (c freezableConn) Write(p []byte) (int, error) {
	c.broker.awaitThaw()
	return c.Conn.Write(p)
}

// CPU is the time that the first broker's process has used; it needs Linux. For
// kfake it is 0, as that runs in the caller's process.
func (b *Broker) CPU() (time.Duration, error) {
	own, ok := b.Nodes[0].brokerBackend.(interface{ Usage() (Usage, error) })
	if !ok {
		return 0, nil
	}
	usage, err := own.Usage()
	return usage.CPU, err
}
