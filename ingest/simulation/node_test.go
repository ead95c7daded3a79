package simulation

import (
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/ingest/deliver"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/topology"
)

// The first four are as package deliver sets them.
const (
	receiveTimeout = 30 * time.Second
	quorumTimeout  = 10 * time.Second
	syncTimeout    = 5 * time.Second
	peerDelayLimit = 60 * time.Second
	keeperSession  = 6 * time.Second
)

// node is a ClickHouse server. It suffers one fault at a time.
type node struct {
	table   *table
	address string
	bit     uint

	dead, frozen, ailing bool
	// active means that Keeper holds a session for the node, which outlasts a death or a freeze.
	active bool
	// boots and sessions tell that the process or its session is not the same any more.
	boots, sessions int
	fetching        bool
}

func (n *node) isWorking() bool { return n.active && !n.dead && !n.frozen }

func (n *node) oldestMissing() *part {
	if i := slices.IndexFunc(n.table.spreading, func(p *part) bool { return p.holders&n.bit == 0 }); i >= 0 {
		return n.table.spreading[i]
	}
	return nil
}

// ail begins a fault. Keeper notices it after the given time, if it lasts that long.
func (n *node) ail(outage, noticed time.Duration) {
	t := n.table
	n.ailing = true
	t.world.history.add("%s is out for %v", n.address, outage)
	if noticed < outage && t.shard.replicated {
		t.world.after(noticed, func() {
			n.active = false
			n.sessions++
			t.world.history.add("%s is inactive", n.address)
			t.stir()
		})
	}
	t.world.after(outage, func() {
		n.ailing, n.dead, n.frozen, n.active = false, false, false, true
		t.world.history.add("%s is back", n.address)
		t.stir()
	})
	t.stir()
}

func (n *node) kill(dice *rand.Rand) {
	if n.ailing {
		return
	}
	w, outage := n.table.world, n.table.world.outage(dice)
	n.dead = true
	n.boots++
	n.ail(outage, min(between(dice, keeperSession/2, keeperSession), outage-time.Millisecond))
	if len(n.table.nodes) > 1 && outage > keeperSession && dice.IntN(4) > 0 {
		boot := n.boots
		w.after(between(dice, keeperSession, outage), func() { n.dropWhenSafe(boot, dice) })
	}
}

func (n *node) dropWhenSafe(boot int, dice *rand.Rand) {
	t := n.table
	for ; n.dead && n.boots == boot; t.world.sleep(between(dice, 0, time.Second)) {
		if t.mayDrop(n) {
			t.world.note(replicaDropped, n.address)
			t.drop(n)
			return
		}
	}
}

func (n *node) freeze(dice *rand.Rand) {
	if !n.ailing {
		n.frozen = true
		n.ail(n.table.world.outage(dice), between(dice, keeperSession/2, keeperSession))
	}
}

func (n *node) loseKeeper(dice *rand.Rand) {
	if !n.ailing {
		n.ail(n.table.world.outage(dice), between(dice, 0, time.Millisecond))
	}
}

func serverError(code proto.Error) error { return &chconn.ServerError{Code: int(code)} }

// connection is a deliver.Node.
type connection struct {
	*node
	process *process
	boot    int
}

func (s *shard) nodeOf(replica topology.Replica) *node {
	return s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.address == replica.Address })]
}

func (n *node) connect(p *process) *connection {
	return &connection{node: n, process: p, boot: n.boots}
}

func (s *shard) dialer(p *process) deliver.Dialer {
	return func(ctx context.Context, replica topology.Replica) (deliver.Node, error) {
		n := s.nodeOf(replica)
		return request[deliver.Node]{what: "dial " + n.address, serve: func() (deliver.Node, error) {
			c := n.connect(p)
			return c, c.reach()
		}}.send(ctx, p)
	}
}

// reach waits while the server is frozen, and fails if the connection has not survived.
func (c *connection) reach() error {
	w := c.table.world
	if c.frozen {
		w.await(context.Background(), &c.table.changed, func() bool { return !c.frozen })
		w.sleep(between(w.dice(c.process.name+" reaches "+c.address), 0, time.Millisecond))
		return c.reach()
	}
	if c.dead || c.boot != c.boots || time.Now().Before(c.process.cutOffUntil[c.table.shard]) {
		return errCut
	}
	return nil
}

// writable is reach for all that needs Keeper.
func (c *connection) writable() error {
	err := c.reach()
	if err == nil && !c.active {
		return serverError(proto.ErrTableIsReadOnly)
	}
	return err
}

// occupy holds off the loss of parts until the returned function is called.
func (c *connection) occupy() (release func()) {
	count := func(n int) {
		c.table.world.mu.Lock()
		defer c.table.world.mu.Unlock()
		c.table.busy += n
	}
	count(1)
	return func() { count(-1) }
}

func (c *connection) Close() {}

func (c *connection) Probe(ctx context.Context) error {
	_, err := request[none]{what: "probe " + c.address, serve: func() (none, error) { return none{}, c.writable() }}.send(ctx, c.process)
	return err
}

func (c *connection) Replication(ctx context.Context) (deliver.Replication, error) {
	defer c.occupy()()
	return request[deliver.Replication]{what: "replication " + c.address, hazard: 1, serve: func() (state deliver.Replication, err error) {
		if err := c.writable(); err != nil {
			return state, err
		}
		t := c.table
		state.LostParts = t.lostParts
		for _, n := range t.nodes {
			if n.active {
				state.Active = append(state.Active, n.address)
			}
		}
		if len(state.Active) == 1 {
			t.settleForOne(c.bit)
		}
		if missing := c.oldestMissing(); missing != nil {
			state.Delay = time.Since(missing.created)
		}
		if state.Delay > peerDelayLimit {
			t.settleForOne(t.bitsOf(func(n *node) bool { return n != c.node }))
		}
		return state, nil
	}}.send(ctx, c.process)
}

func (c *connection) Sync(ctx context.Context) error {
	_, err := request[none]{what: "sync " + c.address, hazard: 1, serve: func() (none, error) {
		if err := c.writable(); err != nil {
			return none{}, err
		}
		t := c.table
		announced := slices.Clone(t.spreading)
		synced := t.world.awaitFor(syncTimeout, &t.changed, func() bool {
			return c.dead || !slices.ContainsFunc(announced, func(p *part) bool { return p.holders != 0 && p.holders&c.bit == 0 })
		})
		if err := c.writable(); err != nil || synced {
			return none{}, err
		}
		return none{}, serverError(proto.ErrTimeoutExceeded)
	}}.send(ctx, c.process)
	return err
}

func (c *connection) Insert(ctx context.Context, attempt deliver.Attempt) (bool, error) {
	defer c.occupy()()
	w, sent := c.table.world, readRows(attempt.Block.Columns)
	headerSent, err := request[time.Time]{what: "insert " + c.address, hazard: 2, serve: func() (time.Time, error) {
		if dice := w.dice(c.process.name + " loses " + c.address); attempt.Block.Replayed && w.strikes(cutOffInReplay, dice, c.process.name) {
			c.process.cutOff(c.table.shard, dice)
		}
		err := c.writable()
		if err == nil {
			err = w.admit(c.table.shard, sent)
		}
		if err == nil && (time.Now().Before(c.table.shard.stalledUntil) || w.strikes(tooManyParts, w.dice(c.address), c.address)) {
			err = serverError(proto.ErrTooManyParts)
		}
		return time.Now(), err
	}}.send(ctx, c.process)
	if err != nil {
		return false, err
	}
	if err := attempt.BeforeData(); err != nil {
		return false, err
	}
	block := &part{batch: attempt.Block.Batch, token: attempt.Token}
	if block.quorum, err = strconv.Atoi(attempt.Quorum); err != nil {
		block.quorum = len(c.table.nodes)/2 + 1
	}
	return request[bool]{what: "data " + c.address + " " + attempt.Token, delay: c.dataDelay(), hazard: 3, serve: func() (bool, error) {
		if time.Since(headerSent) > receiveTimeout {
			w.note(receiveTimedOut, c.address)
			return false, errCut
		}
		return c.receive(block, sent)
	}}.send(ctx, c.process)
}

// dataDelay is mostly none, and else about as long as the server waits.
func (c *connection) dataDelay() time.Duration {
	w := c.table.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if dice := w.dice(c.process.name + " sends to " + c.address); w.strikes(dataLate, dice, c.address) {
		return w.lasting(between(dice, receiveTimeout/2, 2*receiveTimeout))
	}
	return 0
}

func (c *connection) receive(block *part, sent *rows) (bool, error) {
	t, w, arrived := c.table, c.table.world, time.Now()
	t.busy++
	defer func() { t.busy-- }()
	dice := w.dice(c.address + " receives")
	if w.strikes(writerFreezes, dice, c.address) {
		c.freeze(dice)
	}
	if err := c.writable(); err != nil {
		return false, err
	}
	if rejection := w.reject(t.shard, sent); rejection != nil {
		if t.tokens[block.token] != nil {
			w.note(storedThenRejected, c.address)
		}
		return false, rejection
	}
	block.rows = w.auditRows(sent)
	quorum, session := block.quorum, c.sessions
	if bits.OnesCount(t.activeBits()) < quorum {
		return false, serverError(proto.ErrTooLessLiveReplicas)
	}
	stored, isDuplicate := t.store(c.node, block, arrived)
	if !isDuplicate && len(t.nodes) > 1 && w.strikes(writerDies, dice, c.address) {
		w.after(between(dice, 0, oneOf(dice, time.Millisecond, w.lag)), func() { c.kill(dice) })
	}
	if isDuplicate && w.silentDuplicates && stored.holders&c.bit == 0 {
		w.note(silentDuplicate, c.address)
		isDuplicate = false
	}
	if quorum == 0 {
		return isDuplicate, nil
	}
	// The server takes the end of a pending quorum for success, also where it has failed.
	ended := w.awaitFor(quorumTimeout, &t.changed, func() bool { return stored.quorum == 0 || c.dead })
	if err := c.reach(); err != nil {
		return false, err
	}
	if !ended || session != c.sessions {
		return false, serverError(proto.ErrUnknownStatusOfInsert)
	}
	return isDuplicate, nil
}
