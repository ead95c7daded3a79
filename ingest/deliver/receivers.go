package deliver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/chute-ingest/chute/topology"
)

// Receivers remembers which server got the last block that went to each address. A table
// that is not replicated knows only its own tokens, so a retry must reach that server again.
// The zero value is ready, and all shards of a pipeline share one, for as long as it runs.
type Receivers struct {
	mu   sync.Mutex
	last map[string]receipt
}

type receipt struct {
	token, server string
	sent          time.Time
}

// admit notes that a block is about to go to a server, which was started no earlier than
// given, or says why it must not.
func (r *Receivers) admit(address, token, server string, started time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other, last := range r.last {
		switch {
		case last.token != token:
		case other != address && last.server == server:
			return fmt.Errorf("it leads to the same node as %s, %s: give each replica an address of its own", other, server)
		// One that was started since has taken the other's place, with its disk or without its rows.
		case other == address && last.server != server && started.Before(last.sent):
			return fmt.Errorf("it leads to %s now, but the block may be stored on %s, and the table is not replicated: "+
				"bring that node back at this address, or restart chute if it is gone for good", server, last.server)
		}
	}
	if r.last == nil {
		r.last = map[string]receipt{}
	}
	r.last[address] = receipt{token, server, time.Now()}
	return nil
}

// guard returns a Node that sends only what admit allows.
func (r *Receivers) guard(ctx context.Context, node Node, q topology.Querier, address string) (Node, error) {
	asked := time.Now()
	server, err := topology.ReadServer(ctx, q)
	if err != nil {
		node.Close()
		return nil, err
	}
	return guardedNode{node, func(token string) error { return r.admit(address, token, server.Name, asked.Add(-server.Uptime)) }}, nil
}

type guardedNode struct {
	Node
	admit func(token string) error
}

func (n guardedNode) Insert(ctx context.Context, attempt Attempt) (bool, error) {
	next := attempt.BeforeData
	attempt.BeforeData = func() error {
		if err := n.admit(attempt.Token); err != nil {
			return fmt.Errorf("%w: %w", errWrongNode, err)
		}
		return next()
	}
	return n.Node.Insert(ctx, attempt)
}
