package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
)

type direction int

const (
	request direction = iota
	answer
)

// link is one client's connection and its twin to the server. Proxy.mu guards
// its fields.
type link struct {
	stop   context.CancelFunc // closes both connections
	isCut  bool
	fault  Fault   // from a trigger; overrides the proxy's
	lossy  [2]bool // by direction
	recent []byte  // the end of the requests so far, for a marker that spans reads
}

func (p *Proxy) cut(l *link) {
	l.isCut = true
	l.stop()
	delete(p.links, l)
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	ctx, stop := context.WithCancel(ctx)
	l := &link{stop: stop}
	defer p.update(func() { p.cut(l) })

	var target string
	p.update(func() {
		p.stats.Accepted++
		p.links[l] = struct{}{}
		target = p.targets[p.stats.Accepted%len(p.targets)]
		if p.fault == Refuse {
			p.cut(l)
		}
	})
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = server.Close()
	})

	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(l, request, client, server) })
	p.pump(l, answer, server, client)
	pumps.Wait()
}

// pump ends by closing only its own direction, so that bytes held in the other
// still arrive.
func (p *Proxy) pump(l *link, way direction, from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		if p.admit(l, way, buffer[:n]) {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
			if tcp, ok := to.(*net.TCPConn); ok && readErr != nil {
				_ = tcp.CloseWrite()
			}
		}
		if readErr != nil {
			return
		}
	}
}

// admit waits out a Hold, and says whether chunk goes on. An empty chunk is the
// end of the stream, which is held and dropped like any other.
func (p *Proxy) admit(l *link, way direction, chunk []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if way == request && p.trigger != nil {
		p.watch(l, chunk)
	}
	for p.faultOf(l) == Hold && !l.isCut {
		p.changed.Wait()
	}
	if fault := p.faultOf(l); fault == BlackHole || fault == DropAnswers && way == answer {
		l.lossy[way] = true
	}
	switch {
	case l.isCut:
		return false
	case l.lossy[way]:
		p.stats.DroppedBytes += int64(len(chunk))
		return false
	case way == request:
		p.stats.RequestBytes += int64(len(chunk))
	default:
		p.stats.AnswerBytes += int64(len(chunk))
	}
	return true
}

func (p *Proxy) faultOf(l *link) Fault {
	if l.fault != None {
		return l.fault
	}
	return p.fault
}

func (p *Proxy) watch(l *link, chunk []byte) {
	l.recent = append(l.recent, chunk...)
	found := bytes.Contains(l.recent, p.trigger.marker)
	l.recent = l.recent[max(0, len(l.recent)-len(p.trigger.marker)):]
	if !found {
		return
	}
	l.fault, l.recent = p.trigger.fault, nil
	if l.fault == Refuse {
		p.cut(l)
	}
	close(p.trigger.fired)
	p.trigger = nil
}
