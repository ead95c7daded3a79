// Package kafkaproxy stands between some clients and a Kafka cluster of one
// broker, and lets a test watch, change, delay or lose single requests and
// answers. It names itself as the broker, so the broker needs no setting for it
// and its other clients are not affected.
package kafkaproxy

import (
	"context"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Handler decides what becomes of a request. It returns the answer for the
// client, or nil to cut the connection. While it blocks, so does that
// connection; it must return when the test ends.
type Handler func(*Call) kmsg.Response

// Proxy relays to one broker. Its methods may be called concurrently.
type Proxy struct {
	listener net.Listener
	broker   string
	stop     context.CancelFunc
	workers  sync.WaitGroup

	mu       sync.Mutex
	handlers map[kmsg.Key]Handler
}

// Start relays from a free loopback port to the broker.
func Start(broker string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{listener: listener, broker: broker, stop: stop, handlers: map[kmsg.Key]Handler{}}
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.workers.Go(func() { p.serve(ctx, client) })
		}
	})
	return p, nil
}

// Address is where clients connect.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Handle gives all later requests of one kind to handler, which may run for
// several connections at once. With nil they pass again.
func (p *Proxy) Handle(key kmsg.Key, handler Handler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handlers[key] = handler
}

// Close stops listening and returns when every connection is closed.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.stop()
	p.workers.Wait()
}

func (p *Proxy) handler(key kmsg.Key) Handler {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.handlers[key] == nil && (key == kmsg.Metadata || key == kmsg.FindCoordinator) {
		return (*Call).Forward
	}
	return p.handlers[key]
}

// serve takes one request at a time, as a broker does.
func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	broker, err := new(net.Dialer).DialContext(ctx, "tcp", p.broker)
	if err != nil {
		return
	}
	defer broker.Close()
	defer context.AfterFunc(ctx, func() {
		client.Close()
		broker.Close()
	})()
	l := link{client: client, broker: broker, port: int32(p.listener.Addr().(*net.TCPAddr).Port)}
	for err == nil {
		err = l.relay(p.handler)
	}
}
