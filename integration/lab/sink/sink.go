// Package sink stands in for more ClickHouse shards than a machine can run. Each
// shard is a loopback listener in front of one real node, which answers every
// query, while the sink counts and swallows the rows of INSERTs. It stores nothing,
// so it shows what many shards cost a client, and not what they cost servers.
package sink

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/ClickHouse/ch-go/proto"
)

// Tally is what a shard was sent.
type Tally struct {
	Rows int
	Sum  uint64 // of every value of every UInt64 column, wrapping
}

// Sink is a set of shards. Its methods may be called concurrently.
type Sink struct {
	node      string
	listeners []net.Listener
	clusters  string // what replaces system.clusters

	mu      sync.Mutex
	tallies []Tally
	fault   error
}

// Start puts shards in front of a node's native address. They make up the named
// cluster, whatever the node itself lists under that name.
func Start(node, cluster string, shards int) (*Sink, error) {
	s := &Sink{node: node, tallies: make([]Tally, shards)}
	var ports []string
	for range shards {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			s.Close()
			return nil, err
		}
		_, port, _ := strings.Cut(listener.Addr().String(), ":")
		s.listeners, ports = append(s.listeners, listener), append(ports, port)
	}
	s.clusters = fmt.Sprintf(`(SELECT '%s' AS cluster, number + 1 AS shard_num, 1 AS shard_weight, 1 AS internal_replication,
		1 AS replica_num, '127.0.0.1' AS host_name, [%s][number + 1] AS port, 0 AS is_local, '' AS default_database FROM numbers(%d))`,
		cluster, strings.Join(ports, ","), shards)
	for shard, listener := range s.listeners {
		go func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					return
				}
				go s.serve(shard, client)
			}
		}()
	}
	return s, nil
}

// Address is that of the first shard.
func (s *Sink) Address() string { return s.listeners[0].Addr().String() }

// Close stops listening. A connection ends with its client.
func (s *Sink) Close() {
	for _, listener := range s.listeners {
		listener.Close()
	}
}

// Tally returns a shard's, and the first thing since Reset that the sink could not follow.
func (s *Sink) Tally(shard int) (Tally, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tallies[shard], s.fault
}

// Reset forgets what was sent.
func (s *Sink) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tallies)
	s.fault = nil
}

func (s *Sink) serve(shard int, client net.Conn) {
	defer client.Close()
	err := s.relay(shard, client)
	if _, broken := errors.AsType[*net.OpError](err); broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return // A client may leave when it likes.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == nil {
		s.fault = fmt.Errorf("the sink's shard %d: %w", shard+1, err)
	}
}

// relay copies the node's answers as they are, and passes on what the client
// sends packet by packet, until either fails.
func (s *Sink) relay(shard int, client net.Conn) error {
	node, err := net.Dial("tcp", s.node)
	if err != nil {
		return err
	}
	go func() {
		defer node.Close()
		defer client.Close()
		// Closing with bytes unread would be a reset, which ends the embedded engine.
		_, _ = io.Copy(client, node)
		_, _ = io.Copy(io.Discard, node)
	}()
	defer func() { _ = node.(*net.TCPConn).CloseWrite() }()
	c := session{sink: s, shard: shard, in: proto.NewReader(client), node: node}
	for {
		if err := c.packet(); err != nil {
			return err
		}
	}
}
