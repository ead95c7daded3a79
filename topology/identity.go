package topology

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const shardMacro = "shard"

// Identity is what a node must show to count as a member of a shard.
// Identities are comparable. Any node passes the zero Identity.
type Identity struct {
	hasMacro bool
	macro    string // the value of {shard}

	cluster string // with number, where the node's is_local row must be
	number  int

	database, table, keeperPath string // a replicated table that the node must have
}

// String is the same for equal identities in every release: intents hold a hash of it.
func (i Identity) String() string {
	return fmt.Sprintf("macro %q, shard %d, path %q", i.macro, i.number, i.keeperPath)
}

// Prove checks, in one round trip, that the node behind q belongs to the shard.
// Run it on every new connection, since nodes swap addresses.
func (i Identity) Prove(ctx context.Context, q Querier) error {
	var selects, args, want []string
	if i.hasMacro {
		selects = append(selects, "SELECT concat('the {shard} macro ', substitution) FROM system.macros WHERE macro = ?")
		args = append(args, shardMacro)
		want = append(want, "the {shard} macro "+i.macro)
	}
	if i.cluster != "" {
		selects = append(selects, "SELECT DISTINCT concat('is_local in shard ', toString(shard_num)) FROM system.clusters WHERE cluster = ? AND is_local")
		args = append(args, i.cluster)
		want = append(want, "is_local in shard "+strconv.Itoa(i.number))
	}
	if i.keeperPath != "" {
		selects = append(selects, "SELECT concat('the Keeper path ', zookeeper_path) FROM system.replicas WHERE database = ? AND table = ?")
		args = append(args, i.database, i.table)
		want = append(want, "the Keeper path "+i.keeperPath)
	}
	if len(selects) == 0 {
		return nil
	}
	rows, err := q.Select(ctx, strings.Join(selects, " UNION ALL "), args...)
	if err != nil {
		return fmt.Errorf("asking the node for its shard: %w", err)
	}
	shown := slices.Concat(rows...)
	slices.Sort(shown)
	slices.Sort(want)
	if !slices.Equal(shown, want) {
		return fmt.Errorf("the node is not of this shard: it shows %q, not %q", shown, want)
	}
	return nil
}

// Identify learns every shard's Identity. views[i] comes from the nodes of
// c.Shards[i] that were reached, at least one. An error means that the nodes'
// own configuration does not tell the shards apart.
func (c Cluster) Identify(views [][]*View) error {
	owners := map[string]*View{}
	for i := range c.Shards {
		shard, first := &c.Shards[i], views[i][0]
		if other := differentMacro(views[i]); other != nil {
			return fmt.Errorf("shard %d of cluster %q has %s on %s but %s on %s: give its replicas the same one",
				shard.Number, c.Name, first.describeMacro(), first.Node, other.describeMacro(), other.Node)
		}
		if macro, ok := first.macros[shardMacro]; ok {
			if owner, taken := owners[macro]; taken {
				return fmt.Errorf("%s and %s are in different shards of cluster %q but both have %s: give each shard its own",
					owner.Node, first.Node, c.Name, first.describeMacro())
			}
			owners[macro] = first
			shard.Identity = Identity{hasMacro: true, macro: macro}
			continue
		}
		lost := slices.IndexFunc(views[i], func(v *View) bool { return !slices.Equal(v.localShards, []int{shard.Number}) })
		switch {
		case lost < 0:
			shard.Identity = Identity{cluster: c.Name, number: shard.Number}
		case len(c.Shards) > 1:
			return fmt.Errorf("%s cannot prove that it is shard %d of cluster %q: it has no {shard} macro, and system.clusters "+
				"does not show it as is_local in that shard alone; define the macro on every node", views[i][lost].Node, shard.Number, c.Name)
		}
	}
	return nil
}

// ReplicaIdentity is the Identity of a shard that belongs to no cluster. A node
// must have the table at keeperPath, unless that is empty. Paths repeat where
// shards have their own Keepers, so it must also have the {shard} macro, if all
// of views share one.
func ReplicaIdentity(views []*View, database, table, keeperPath string) Identity {
	identity := Identity{database: database, table: table, keeperPath: keeperPath}
	if differentMacro(views) == nil {
		identity.macro, identity.hasMacro = views[0].macros[shardMacro]
	}
	return identity
}

// differentMacro returns a view whose {shard} macro is not that of the first.
func differentMacro(views []*View) *View {
	for _, v := range views[1:] {
		if v.describeMacro() != views[0].describeMacro() {
			return v
		}
	}
	return nil
}

func (v *View) describeMacro() string {
	if macro, ok := v.macros[shardMacro]; ok {
		return fmt.Sprintf("the {shard} macro %q", macro)
	}
	return "no {shard} macro"
}
