package simulation

import (
	"fmt"
	"math/bits"
	"slices"
	"time"
)

// shard is one replicated table, or a plain table on each node.
type shard struct {
	shardKind
	index  int
	nodes  []*node
	tables []*table
	// Until stalledUntil every insert finds too many parts.
	stalledUntil time.Time
	// Until failingUntil every row fails, whatever its values.
	failingUntil time.Time
	columns      columns
}

// table is what Keeper knows of a replicated table. A plain one has a single node.
type table struct {
	world *world
	shard *shard
	nodes []*node
	// required is the number of copies that make a part durable.
	required int

	parts  []*part
	tokens map[string]*part
	// spreading lists the parts that some replica has yet to fetch.
	spreading []*part
	lostParts uint64
	changed   signal
	// busy counts the calls under way whose outcome depends on lostParts.
	busy int
}

type part struct {
	table        *table
	batch, token string
	rows         []*record
	created      time.Time
	// holders has a bit for each node with a copy. A part without any is gone.
	holders uint
	// quorum is the number of copies that the part still waits for, or 0.
	quorum int
	// durable stays true once the guarantee lets the part be acknowledged.
	durable bool
}

func (p *part) copies() int { return bits.OnesCount(p.holders) }

func (w *world) addShard(kind shardKind) {
	s := &shard{shardKind: kind, index: len(w.shards), columns: w.newest}
	for i := range kind.replicas {
		if i == 0 || !kind.replicated {
			s.tables = append(s.tables, &table{world: w, shard: s, required: 1, tokens: map[string]*part{}})
		}
		t := s.tables[len(s.tables)-1]
		n := &node{table: t, address: fmt.Sprintf("s%dr%d", s.index+1, i+1), bit: 1 << i, active: true}
		s.nodes, t.nodes = append(s.nodes, n), append(t.nodes, n)
		if t.required = w.minCopies; w.minCopies == 0 {
			t.required = min(len(t.nodes), 2)
		}
	}
	w.shards = append(w.shards, s)
}

// bitsOf returns the bits of the nodes that pass a test.
func (t *table) bitsOf(test func(*node) bool) (set uint) {
	for _, n := range t.nodes {
		if test(n) {
			set |= n.bit
		}
	}
	return set
}

func (t *table) activeBits() uint { return t.bitsOf(func(n *node) bool { return n.active }) }

// store keeps a block, unless its token is in the window when the data arrives.
func (t *table) store(writer *node, block *part, arrived time.Time) (stored *part, isDuplicate bool) {
	w := t.world
	if known := t.tokens[block.token]; known != nil && !w.broker.mayForget(known, arrived) {
		w.note(duplicate, writer.address)
		if known.holders&t.bitsOf((*node).isWorking) == 0 {
			w.note(hollowDuplicate, writer.address)
		}
		return known, true
	}
	w.auditPlacement(t.shard, block)
	block.table, block.created = t, time.Now()
	t.parts, t.spreading, t.tokens[block.token] = append(t.parts, block), append(t.spreading, block), block
	for _, r := range block.rows {
		r.parts = append(r.parts, block)
	}
	t.copyTo(writer, block)
	t.stir()
	return block, false
}

func (t *table) copyTo(n *node, p *part) {
	if p.holders |= n.bit; p.copies() >= p.quorum {
		p.quorum = 0
	}
	p.durable = p.durable || p.copies() >= t.required
	t.world.history.add("%s holds %s", n.address, p.token)
}

// stir lets the replicas act, each after its own lag, on a change in the shard.
func (t *table) stir() {
	w := t.world
	t.spreading = slices.DeleteFunc(t.spreading, func(p *part) bool { return p.holders == 0 || p.copies() == len(t.nodes) })
	t.changed.raise()
	for _, n := range t.nodes {
		if !n.fetching && n.isWorking() && n.oldestMissing() != nil {
			n.fetching = true
			w.after(between(w.dice(n.address+" fetches"), time.Millisecond, w.lag), func() {
				if n.fetching = false; n.isWorking() && t.fetch(n) {
					t.stir()
				}
			})
		}
	}
}

func (t *table) fetch(n *node) (progressed bool) {
	for _, p := range t.spreading {
		switch {
		case p.holders&n.bit != 0:
		case p.holders&t.bitsOf((*node).isWorking) != 0:
			t.copyTo(n, p)
			progressed = true
		case p.quorum > 0 && p.holders&t.activeBits() == 0:
			t.failQuorum(p)
			progressed = true
		}
	}
	return progressed
}

// failQuorum frees the token and raises no count. The writer discards its copy when it returns.
func (t *table) failQuorum(p *part) {
	p.holders, p.quorum = 0, 0
	delete(t.tokens, p.token)
	t.world.note(quorumFailed, p.token)
}

// mayDrop keeps within the guarantee: no acknowledged part loses its last copy,
// and no surviving part is being retried when the loss of another changes its token.
func (t *table) mayDrop(n *node) bool {
	losesParts := false
	for _, p := range t.parts {
		if p.holders == n.bit && p.durable {
			return false
		}
		losesParts = losesParts || p.holders == n.bit && p.quorum == 0
	}
	return !losesParts || t.busy == 0 && !slices.ContainsFunc(t.parts, func(p *part) bool {
		return p.holders&^n.bit != 0 && t.world.broker.hasUncommitted(p)
	})
}

// drop replaces a replica with an empty one. The token of a lost part stays known.
func (t *table) drop(n *node) {
	for _, p := range t.parts {
		switch {
		case p.holders != n.bit:
			p.holders &^= n.bit
		case p.quorum > 0:
			t.failQuorum(p)
		default:
			p.holders = 0
			t.lostParts++
			t.world.note(partLost, p.token)
		}
	}
	t.spreading = slices.Clone(t.parts)
	t.stir()
}

// settleForOne makes the parts of a replica durable whose only peer is known to be out of reach.
func (t *table) settleForOne(holder uint) {
	if t.world.minCopies != 0 || len(t.nodes) != 2 {
		return
	}
	for _, p := range t.spreading {
		if p.holders == holder && !p.durable {
			p.durable = true
			t.world.note(oneCopy, p.token)
		}
	}
}
