// Package proxy is a TCP relay that breaks connections on demand, in the ways
// that networks do. It knows no protocol.
package proxy

import (
	"context"
	"net"
	"sync"
)

// Fault is what happens to the bytes of a connection.
type Fault int

// A connection that has lost bytes keeps losing them until it is cut.
const (
	None        Fault = iota
	Refuse            // connections are closed, new ones at once
	BlackHole         // bytes vanish both ways, and no close gets through
	DropAnswers       // requests arrive; the server's bytes vanish
	Hold              // bytes wait, both ways, and arrive after Heal even if their sender has gone
)

// Stats counts from the start of the proxy.
type Stats struct {
	Accepted     int   // connections
	Open         int   // connections
	RequestBytes int64 // passed on to the server
	AnswerBytes  int64 // passed on to the client
	DroppedBytes int64
}

// Proxy relays connections to a target. Its methods may be called concurrently.
type Proxy struct {
	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond // a fault was set or lifted, or a link was cut
	targets []string
	fault   Fault
	trigger *trigger
	links   map[*link]struct{}
	stats   Stats
}

type trigger struct {
	marker []byte
	fault  Fault
	fired  chan struct{}
}

// Start relays from address to target.
func Start(address, target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{listener: listener, stop: stop, targets: []string{target}, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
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

// Inject applies a fault to all connections, open and new, until Heal.
func (p *Proxy) Inject(fault Fault) {
	p.update(func() {
		p.fault = fault
		if fault == Refuse {
			p.cutAll()
		}
	})
}

// InjectOn applies a fault to the next connection whose client sends marker,
// starting with the read that completes the marker, and then closes the returned
// channel. With DropAnswers and a value from a row as the marker, the server
// stores an uncompressed block and the client never learns of it.
func (p *Proxy) InjectOn(marker string, fault Fault) <-chan struct{} {
	fired := make(chan struct{})
	p.update(func() { p.trigger = &trigger{marker: []byte(marker), fault: fault, fired: fired} })
	return fired
}

// Heal lifts every fault. Held bytes go on; connections that lost bytes are cut.
func (p *Proxy) Heal() {
	p.update(func() {
		p.fault, p.trigger = None, nil
		for l := range p.links {
			l.fault = None
			if l.lossy != [2]bool{} {
				p.cut(l)
			}
		}
	})
}

// Cut closes the open connections. New ones are served as before.
func (p *Proxy) Cut() { p.update(p.cutAll) }

// PointAt cuts the open connections and sends new ones to target, as when
// another server takes over an address. Several targets take turns, as behind a balancer.
func (p *Proxy) PointAt(targets ...string) {
	p.update(func() {
		p.targets = targets
		p.cutAll()
	})
}

// Stats returns the counts so far.
func (p *Proxy) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Open = len(p.links)
	return stats
}

// Close stops listening and returns when every connection is closed.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.stop()
	p.Inject(Refuse)
	p.workers.Wait()
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) cutAll() {
	for l := range p.links {
		p.cut(l)
	}
}
