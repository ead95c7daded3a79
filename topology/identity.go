package topology

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const shardMacro, clusterMacro = "shard", "cluster"

// Identity is what a node must show to count as a member of a shard.
// Identities are comparable. Any node passes the zero Identity.
type Identity struct {
	macroName, macro string // a macro that the node must have, unless the name is empty, and its value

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
	var selects, want []string
	if i.macroName != "" {
		selects = append(selects, "SELECT concat('the {', macro, '} macro ', substitution) FROM system.macros WHERE macro = {p1:String}")
		want = append(want, "the {"+i.macroName+"} macro "+i.macro)
	}
	if i.cluster != "" {
		selects = append(selects, "SELECT DISTINCT concat('is_local in shard ', toString(shard_num)) FROM system.clusters WHERE cluster = {p2:String} AND is_local")
		want = append(want, "is_local in shard "+strconv.Itoa(i.number))
	}
	if i.keeperPath != "" {
		selects = append(selects, "SELECT concat('the Keeper path ', zookeeper_path) FROM system.replicas WHERE database = {p3:String} AND table = {p4:String}")
		want = append(want, "the Keeper path "+i.keeperPath)
	}
	if len(selects) == 0 {
		return nil
	}
	rows, err := q.Select(ctx, strings.Join(selects, " UNION ALL "), i.macroName, i.cluster, i.database, i.table)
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
	identities, misfit := c.identities(views, shardMacro)
	if misfit != nil || c.hidesOtherShardMacros(views) {
		// {shard} may belong to another cluster of the same nodes. The Altinity operator then has a macro
		// for this one, which is better than is_local: shards are renumbered while it leaves a node out.
		for _, macro := range []string{c.Name + "-" + shardMacro, ""} {
			if others, err := c.identities(views, macro); err == nil && !slices.Contains(others, Identity{}) {
				identities, misfit = others, nil
				break
			}
		}
	}
	for i, identity := range identities {
		c.Shards[i].Identity = identity
	}
	return misfit
}

// identities goes by the named macro in the shards that have it, and elsewhere by is_local.
func (c Cluster) identities(views [][]*View, name string) ([]Identity, error) {
	const otherwise = "; if the macro belongs to another cluster, list each node under a name and port at which system.clusters shows it as is_local"
	identities, owners := make([]Identity, len(c.Shards)), map[string]*View{}
	for i, shard := range c.Shards {
		first := views[i][0]
		if other := differentMacro(views[i], name); other != nil {
			return nil, fmt.Errorf("shard %d of cluster %q has %s on %s but %s on %s: give its replicas the same one"+otherwise,
				shard.Number, c.Name, first.describeMacro(name), first.Node, other.describeMacro(name), other.Node)
		}
		if macro, ok := first.macros[name]; ok {
			if owner, taken := owners[macro]; taken {
				return nil, fmt.Errorf("%s and %s are in different shards of cluster %q but both have %s: give each shard its own"+otherwise,
					owner.Node, first.Node, c.Name, first.describeMacro(name))
			}
			owners[macro], identities[i] = first, Identity{macroName: name, macro: macro}
			continue
		}
		lost := slices.IndexFunc(views[i], func(v *View) bool { return !slices.Equal(v.localShards, []int{shard.Number}) })
		switch {
		case lost < 0:
			identities[i] = Identity{cluster: c.Name, number: shard.Number}
		case len(c.Shards) > 1:
			return nil, fmt.Errorf("%s cannot prove that it is shard %d of cluster %q: it has no {shard} macro, and system.clusters "+
				"does not show it as is_local in that shard alone; define the macro on every node", views[i][lost].Node, shard.Number, c.Name)
		}
	}
	return identities, nil
}

// hidesOtherShardMacros reports whether a shard's nodes may agree on {shard} only because some
// were not reached: the cluster that {cluster} names, and {shard} goes with, divides them.
func (c Cluster) hidesOtherShardMacros(views [][]*View) bool {
	for i, shard := range c.Shards {
		numberOf, numbers := views[i][0].main.shardsByHost(), map[int]bool{}
		for _, replica := range shard.Replicas {
			if number, listed := numberOf[strings.ToLower(replica.Host)]; listed {
				numbers[number] = true
			}
		}
		if len(views[i]) < len(shard.Replicas) && len(numbers) > 1 {
			return true
		}
	}
	return false
}

// ReplicaIdentity is the Identity of a shard that belongs to no cluster. A node
// must have the table at keeperPath, unless that is empty. Paths repeat where
// shards have their own Keepers, so it must also have the {shard} macro, if all
// of views share one.
func ReplicaIdentity(views []*View, database, table, keeperPath string) Identity {
	identity := Identity{database: database, table: table, keeperPath: keeperPath}
	if macro, ok := views[0].ShardMacro(); ok && differentMacro(views, shardMacro) == nil {
		identity.macroName, identity.macro = shardMacro, macro
	}
	return identity
}

// ShardMacro returns the node's {shard}, if it has one.
func (v *View) ShardMacro() (value string, ok bool) {
	value, ok = v.macros[shardMacro]
	return value, ok
}

// differentMacro returns a view whose macro of that name is not that of the first.
func differentMacro(views []*View, name string) *View {
	for _, v := range views[1:] {
		if v.describeMacro(name) != views[0].describeMacro(name) {
			return v
		}
	}
	return nil
}

func (v *View) describeMacro(name string) string {
	if macro, ok := v.macros[name]; ok {
		return fmt.Sprintf("the {%s} macro %q", name, macro)
	}
	return fmt.Sprintf("no {%s} macro", name)
}
