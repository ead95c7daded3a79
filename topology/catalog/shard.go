package catalog

import (
	"fmt"
	"slices"

	"github.com/chute-ingest/chute/topology"
)

// shard is a shard with the nodes that were reached, at least one.
type shard struct {
	topology.Shard
	listed     int  // how many replicas the cluster lists
	standalone bool // it is made of the configured addresses
	nodes      []*node
}

// tables checks what keeps the shard's rows, and sums it up.
func (s shard) tables(o Options) (ShardTables, error) {
	first := s.nodes[0]
	if err := s.checkStores(o.AtLeastOnce); err != nil {
		return ShardTables{}, err
	}
	if err := s.checkReplicas(); err != nil {
		return ShardTables{}, err
	}
	t := ShardTables{WindowParts: first.stores[0].windowParts}
	for _, st := range first.stores {
		t.Stores = append(t.Stores, st.name)
	}
	for _, n := range s.nodes {
		for _, st := range n.stores {
			t.WindowParts = min(t.WindowParts, st.windowParts)
			if st.windowTime > 0 && (t.WindowTime == 0 || st.windowTime < t.WindowTime) {
				t.WindowTime = st.windowTime
			}
		}
	}
	var err error
	if t.Replicated, t.Copies, err = s.copies(); err != nil {
		return ShardTables{}, err
	}
	if t.Replicated && !o.AtLeastOnce {
		if err := s.checkViews(); err != nil {
			return ShardTables{}, err
		}
	}
	if o.MinCopies > t.Copies {
		return ShardTables{}, refuse("min_copies is %d, but shard %d keeps only %d of each row: lower it, or add replicas",
			o.MinCopies, s.Number, t.Copies)
	}
	return t, nil
}

// checkStores makes sure that every node has the same stores, all fit for use.
func (s shard) checkStores(atLeastOnce bool) error {
	first := s.nodes[0]
	for _, n := range s.nodes {
		if err := n.checkVersion(atLeastOnce); err != nil {
			return err
		}
		if n.hidden != nil {
			return n.hidden
		}
		if ours, theirs := first.labels(), n.labels(); !slices.Equal(ours, theirs) {
			return fmt.Errorf("the replicas of shard %d have different views: an insert is stored in %q on %s but in %q on %s",
				s.Number, ours, first.address, theirs, n.address)
		}
		for _, st := range n.stores {
			if err := st.check(n.address, atLeastOnce); err != nil {
				return err
			}
		}
	}
	if len(first.stores) == 0 {
		return refuse("%s on %s is a Null table and no view stores its rows: create the materialized views first",
			first.local.name, first.address)
	}
	return nil
}

func (n *node) labels() []string {
	labels := make([]string, len(n.stores))
	for i, st := range n.stores {
		labels[i] = st.label
	}
	return labels
}

// checkReplicas makes sure that each store is replicated among all nodes or on none.
func (s shard) checkReplicas() error {
	for i, a := range s.nodes {
		for _, b := range s.nodes[:i] {
			for k, st := range a.stores {
				other := b.stores[k]
				switch {
				case !st.isReplicated() && !other.isReplicated():
				case !st.isReplicaOf(other):
					return refuse("%s and %s are not replicas of one another for %s (%s; %s): %s",
						b.address, a.address, st.label, other.describeReplica(), st.describeReplica(), s.adviceOnPair(a, b, k))
				case st.name != other.name:
					return refuse("%s has different names on %s and %s: create the view with TO, or ON CLUSTER",
						st.label, b.address, a.address)
				}
			}
		}
	}
	return nil
}

func (s store) describeReplica() string {
	if !s.isReplicated() {
		return "not replicated"
	}
	return fmt.Sprintf("replica %q of %s", s.replica.name, s.replica.path)
}

// adviceOnPair is for two nodes whose stores at that index are not replicas of one another.
func (s shard) adviceOnPair(a, b *node, store int) string {
	ours, hasOurs := a.view.ShardMacro()
	theirs, hasTheirs := b.view.ShardMacro()
	switch x, y := a.stores[store].replica, b.stores[store].replica; {
	case x.path == y.path && x.name == y.name:
		return "if both addresses lead to one node, give each replica an address of its own; else " + s.adviceOnReplicas()
	case !s.standalone && hasOurs && hasTheirs && ours != theirs:
		return "their {shard} macros differ, so " + useMainCluster
	default:
		return s.adviceOnReplicas()
	}
}

// useMainCluster is for the Altinity operator's clusters all-sharded and all-replicated, and their like.
const useMainCluster = "use the cluster whose shards that macro names, or a table whose Keeper path fits this cluster"

func (s shard) adviceOnReplicas() string {
	if s.standalone {
		return "name the Distributed table, set broadcast, or keep only the replicas of one table in clickhouse.addresses"
	}
	return fmt.Sprintf("give the table one Keeper and one path on all nodes of shard %d", s.Number)
}

func (s shard) copies() (replicated bool, copies int, err error) {
	var plain, shared *store
	most := len(s.Replicas)
	for k := range s.nodes[0].stores {
		st := &s.nodes[0].stores[k]
		if !st.isReplicated() {
			plain = st
			continue
		}
		count := 0
		for _, n := range s.nodes {
			count = max(count, len(n.stores[k].replica.peers))
		}
		if count == 0 {
			return false, 0, fmt.Errorf("no node of shard %d can count the replicas of %s: Keeper is out of reach, or the table is read-only",
				s.Number, st.label)
		}
		if shared == nil || count < copies {
			copies = count
		}
		shared, most = st, max(most, count)
	}
	switch {
	case plain == nil:
		return true, copies, nil
	case shared != nil && most > 1:
		return false, 0, refuse("on shard %d, %s is replicated but %s is not, so the replicas would hold different rows: make both Replicated",
			s.Number, shared.label, plain.label)
	default:
		return false, len(s.Replicas), s.checkUnreplicated(plain.label)
	}
}

// checkUnreplicated refuses a shard whose nodes would not all get every row.
func (s shard) checkUnreplicated(label string) error {
	switch {
	case s.standalone && len(s.Replicas) > 1:
		return refuse("%s is not replicated, so the %d configured addresses are not replicas of one another: %s",
			label, len(s.Replicas), s.adviceOnReplicas())
	case s.InternalReplication && max(s.listed, len(s.Replicas)) > 1:
		return refuse("%s is not replicated, but shard %d has several replicas and internal_replication, so each would hold only some rows: "+
			"use a Replicated engine, or set internal_replication to false", label, s.Number)
	case len(s.Replicas) < s.listed:
		return refuse("%s is not replicated, so all %d replicas of shard %d must be written, but topology.shards has %d: list them all",
			label, s.listed, s.Number, len(s.Replicas))
	default:
		return nil
	}
}

// checkApart refuses shards that replicate to one another. They would take each
// other's blocks for duplicates, as the blocks of a batch share a token.
func checkApart(shards []shard, broadcast bool) error {
	advice := "put {shard} into its Keeper path"
	if broadcast {
		advice = "remove broadcast, since replication already copies every row"
	}
	for i, a := range shards {
		for _, b := range shards[:i] {
			for _, st := range a.nodes[0].stores {
				if a.sharesMacroAndReplicas(b, st.label) {
					return refuse("shards %d and %d are replicas of one another for %s (%s): they have the same {shard} macro, so %s",
						b.Number, a.Number, st.label, st.replica.path, useMainCluster)
				}
				if a.replicatesTo(b, st.label) && b.replicatesTo(a, st.label) {
					return refuse("shards %d and %d are replicas of one another for %s (%s): %s",
						b.Number, a.Number, st.label, st.replica.path, advice)
				}
			}
		}
	}
	return nil
}

// sharesMacroAndReplicas needs less evidence than replicatesTo: nodes with one {shard} macro are usually replicas.
func (s shard) sharesMacroAndReplicas(other shard, label string) bool {
	for _, a := range s.nodes {
		for _, b := range other.nodes {
			ours, hasOurs := a.view.ShardMacro()
			theirs, hasTheirs := b.view.ShardMacro()
			i, k := slices.Index(a.labels(), label), slices.Index(b.labels(), label)
			if hasOurs && hasTheirs && ours == theirs && i >= 0 && k >= 0 && a.stores[i].isReplicaOf(b.stores[k]) {
				return true
			}
		}
	}
	return false
}

// replicatesTo reports whether a store has more replicas than s has nodes, and
// all of other's among them. With a Keeper for each shard, paths and names may
// repeat, so no single match is proof.
func (s shard) replicatesTo(other shard, label string) bool {
	ours, theirs := s.replicasOf(label), other.replicasOf(label)
	return len(theirs) > 0 && slices.ContainsFunc(ours, func(r replica) bool {
		return len(r.peers) > len(s.Replicas) && !slices.ContainsFunc(theirs, func(t replica) bool {
			repeated := slices.ContainsFunc(ours, func(o replica) bool { return o.name == t.name })
			return repeated || t.path != r.path || !slices.Contains(r.peers, t.name)
		})
	})
}

func (s shard) replicasOf(label string) []replica {
	var replicas []replica
	for _, n := range s.nodes {
		if i := slices.Index(n.labels(), label); i >= 0 {
			replicas = append(replicas, n.stores[i].replica)
		}
	}
	return replicas
}
