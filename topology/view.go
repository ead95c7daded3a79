package topology

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// maxMacroDepth is how deep the server lets macros refer to macros.
const maxMacroDepth = 10

// View is what one node says about itself and about a cluster.
type View struct {
	Node string // the address that was asked
	// Listed is the cluster as the node lists it, with only Host set in each
	// replica. It has no shards if the node does not know the cluster.
	Listed Cluster
	// DefaultDatabases are the distinct default_database values of the listed replicas.
	DefaultDatabases []string

	macros map[string]string
	// These say where the node finds itself in Listed. Hosts are in lower case.
	localShards []int
	localHosts  []string
	// main is the cluster that the {cluster} macro names, if that is not Listed.
	main Cluster
}

// ReadView asks a node for its macros and, unless cluster is empty, for that
// cluster, whose name may hold macros.
func ReadView(ctx context.Context, q Querier, node, cluster string) (*View, error) {
	rows, err := q.Select(ctx, "SELECT macro, substitution FROM system.macros")
	if err != nil {
		return nil, err
	}
	macros := map[string]string{}
	for _, row := range rows {
		macros[row[0]] = row[1]
	}
	if cluster == "" {
		return &View{Node: node, macros: macros}, nil
	}
	v, err := readListing(ctx, q, expand(cluster, macros))
	if err != nil {
		return nil, err
	}
	v.Node, v.macros = node, macros
	if name := expand(macros[clusterMacro], macros); name != "" && name != v.Listed.Name {
		main, err := readListing(ctx, q, name)
		if err != nil {
			return nil, err
		}
		v.main = main.Listed
	}
	return v, nil
}

// readListing returns a view of a cluster, without the node's macros.
func readListing(ctx context.Context, q Querier, cluster string) (*View, error) {
	rows, err := q.Select(ctx, `
		SELECT toString(shard_num), toString(shard_weight), toString(internal_replication),
			host_name, toString(port), toString(is_local), default_database
		FROM system.clusters WHERE cluster = {p1:String} ORDER BY shard_num, replica_num`, cluster)
	if err != nil {
		return nil, err
	}
	v := &View{Listed: Cluster{Name: cluster}}
	for _, row := range rows {
		if err := v.addReplica(row); err != nil {
			return nil, fmt.Errorf("system.clusters: %w", err)
		}
	}
	return v, nil
}

func (v *View) addReplica(row []string) error {
	number, err := strconv.Atoi(row[0])
	if err != nil {
		return err
	}
	weight, err := strconv.ParseUint(row[1], 10, 32)
	if err != nil {
		return err
	}
	if n := len(v.Listed.Shards); n == 0 || v.Listed.Shards[n-1].Number != number {
		v.Listed.Shards = append(v.Listed.Shards, Shard{Number: number, Weight: uint32(weight), InternalReplication: row[2] == "1"})
	}
	shard := &v.Listed.Shards[len(v.Listed.Shards)-1]
	host := net.JoinHostPort(strings.Trim(row[3], "[]"), row[4])
	shard.Replicas = append(shard.Replicas, Replica{Host: host})
	if row[5] == "1" {
		v.localHosts = append(v.localHosts, strings.ToLower(host))
	}
	if row[5] == "1" && !slices.Contains(v.localShards, number) {
		v.localShards = append(v.localShards, number)
	}
	if !slices.Contains(v.DefaultDatabases, row[6]) {
		v.DefaultDatabases = append(v.DefaultDatabases, row[6])
	}
	return nil
}

// expand leaves an unknown macro as it stands, so that messages show it.
func expand(text string, macros map[string]string) string {
	var pairs []string
	for name, value := range macros {
		pairs = append(pairs, "{"+name+"}", value)
	}
	replacer := strings.NewReplacer(pairs...)
	for range maxMacroDepth {
		text = replacer.Replace(text)
	}
	return text
}

// Agree returns an error if the other node would place rows differently: it
// lists other shards or weights, or has a host in another shard. Replicas may
// come and go, and a node that does not know the cluster has no say.
func (v *View) Agree(other *View) error {
	if len(other.Listed.Shards) == 0 {
		return nil
	}
	if ours, theirs := v.Listed.Weights(), other.Listed.Weights(); !slices.Equal(ours, theirs) {
		return fmt.Errorf("nodes disagree on cluster %q: its shards have the weights %v on %s and %v on %s",
			v.Listed.Name, ours, v.Node, theirs, other.Node)
	}
	shardOf := v.Listed.shardsByHost()
	for _, shard := range other.Listed.Shards {
		for _, replica := range shard.Replicas {
			if number, ok := shardOf[strings.ToLower(replica.Host)]; ok && number != shard.Number {
				return fmt.Errorf("nodes disagree on cluster %q: %s is in shard %d on %s and in shard %d on %s",
					v.Listed.Name, replica.Host, number, v.Node, shard.Number, other.Node)
			}
		}
	}
	return nil
}

// Weights returns the shards' weights, in order.
func (c Cluster) Weights() []uint32 {
	weights := make([]uint32, len(c.Shards))
	for i, shard := range c.Shards {
		weights[i] = shard.Weight
	}
	return weights
}

// CheckPlace returns an error if the node finds itself only in other shards or as another
// replica, as when it has taken over an address. Its macro must then not be learnt.
func (v *View) CheckPlace(number int, replica Replica) error {
	if len(v.localShards) == 0 || slices.Contains(v.localShards, number) {
		return v.checkHost(replica.Host)
	}
	return fmt.Errorf("the node there belongs to shard %d of cluster %q, not to shard %d: if that lasts, check its address",
		v.localShards[0], v.Listed.Name, number)
}
