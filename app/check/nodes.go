package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chute-ingest/chute/ingest/deliver"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

// nodeTimeout bounds all the questions to one node.
const nodeTimeout = 20 * time.Second

// nodeState is what one node allows.
type nodeState struct {
	catalog.Node
	// fault is why it cannot take an insert, or answer as a configured address.
	fault error
	// active counts the replicas that it sees in Keeper.
	active int
	rights
}

func (c *checker) checkNodes(ctx context.Context, in *catalog.Inspection) {
	ctx, cancel := context.WithTimeoutCause(ctx, nodeTimeout, fmt.Errorf("no answer within %v", nodeTimeout))
	defer cancel()
	nodes := make([]*nodeState, len(in.Nodes))
	var group sync.WaitGroup
	for i, node := range in.Nodes {
		n := &nodeState{Node: node, fault: cmp.Or(node.Unreachable, node.Unfit)}
		if nodes[i] = n; node.Unreachable == nil {
			group.Go(func() { c.probe(ctx, in, n) })
		}
	}
	group.Wait()

	byShard := map[int][]*nodeState{}
	for _, n := range nodes {
		byShard[n.Shard] = append(byShard[n.Shard], n)
	}
	for _, number := range slices.Sorted(maps.Keys(byShard)) {
		c.judgeShard(number, byShard[number])
	}
	if replicas := len(nodes) - len(byShard[0]); c.target != nil && !slices.ContainsFunc(nodes, isFaulty) {
		c.note(OK, replicasSubject, "%s of %s: each answers and proves its shard", count(replicas, "node"), count(len(c.target.Shards), "shard"))
	}
	c.judgeRights(in, nodes)
}

func isFaulty(n *nodeState) bool { return n.fault != nil }

// shard returns how the shard of that number is written, or nil if that is not known.
func (c *checker) shard(number int) *deliver.Options {
	if c.destination == nil || number < 1 || number > len(c.destination.Shards) {
		return nil
	}
	shard := c.destination.Shards[number-1]
	shard.MinCopies = c.Discovery.MinCopies // a lenient Resolve has dropped it
	return &shard
}

func (c *checker) probe(ctx context.Context, in *catalog.Inspection, n *nodeState) {
	shard := c.shard(n.Shard)
	if shard != nil && n.fault == nil {
		n.active, n.fault = probeReplica(ctx, shard, n.Address)
	}
	if shard != nil && n.fault == nil && c.startable { // else the table's fault says the same
		n.fault = shard.Try(ctx, topology.Replica{Address: n.Address})
	}
	session := &session{address: n.Address, login: in.Connection}
	defer session.close()
	err := c.readRights(ctx, session, in, n, cmp.Or(shard, &deliver.Options{}).Demands().Pinned)
	n.fault = cmp.Or(n.fault, err)
}

// probeReplica connects as a delivery does, which proves the node's shard.
func probeReplica(ctx context.Context, shard *deliver.Options, address string) (active int, err error) {
	node, err := shard.Dial(ctx, topology.Replica{Address: address})
	if err != nil {
		return 0, err
	}
	defer node.Close()
	if !shard.Replicated {
		return 0, node.Probe(ctx)
	}
	replication, err := node.Replication(ctx)
	return len(replication.Active), err
}

// judgeShard tells whether a shard can do without its faulty nodes. Number 0 stands
// for the configured addresses that are no known replicas.
func (c *checker) judgeShard(number int, nodes []*nodeState) {
	f := Finding{Level: Fault, Subject: replicasSubject}
	active := 0
	for _, n := range nodes {
		if active = max(active, n.active); n.fault != nil {
			f.Details = append(f.Details, n.Address+": "+strings.TrimPrefix(n.fault.Error(), n.Address+": "))
		}
	}
	shard, faulty := c.shard(number), len(f.Details)
	switch {
	case shard != nil && shard.Replicated && faulty < len(nodes) && active < shard.Demands().Quorum:
		f.Message = fmt.Sprintf("shard %d would wait: an insert needs %d active replicas, and Keeper shows %d", number, shard.Demands().Quorum, active)
	case faulty == 0:
		return
	case number == 0 && c.target == nil && faulty == len(nodes):
		return // the table's fault says the same of each
	case number == 0:
		f.Level, f.Message = Advice, "chute can do without some of clickhouse.addresses, which are of no use now"
	case faulty == len(nodes):
		f.Message = fmt.Sprintf("no replica of shard %d can take an insert", number)
	case shard == nil:
		f.Level, f.Message = Advice, fmt.Sprintf("not every replica of shard %d can take an insert", number)
	case !shard.Replicated:
		f.Message = fmt.Sprintf("shard %d would wait: its table is not replicated, so every replica must be written", number)
	case shard.MinCopies == 0 && shard.Copies == 2 && active == 2 && len(nodes)-faulty < 2:
		f.Message = fmt.Sprintf("shard %d would wait: both replicas are active in Keeper, so chute must ask each whether it has a block", number)
	default:
		f.Level, f.Message = Advice, fmt.Sprintf("shard %d would go on with %d of its %d replicas", number, len(nodes)-faulty, len(nodes))
	}
	c.add(f)
}

// session is a connection that outlasts the server's errors, each of which closes it.
type session struct {
	address string
	login   chconn.Options
	conn    *chconn.Conn
}

// ask tells the server's refusal of a query from a failure to get an answer.
func (s *session) ask(ctx context.Context, query func(*chconn.Conn) error) (refusal, err error) {
	if s.conn == nil {
		if s.conn, err = chconn.Dial(ctx, s.address, s.login); err != nil {
			return nil, err
		}
	}
	if err = query(s.conn); err != nil {
		s.conn = nil
	}
	if chconn.Code(err) != 0 {
		return err, nil
	}
	return nil, err
}

func (s *session) close() {
	if s.conn != nil {
		s.conn.Close()
	}
}
