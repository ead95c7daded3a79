package topology

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
)

// Options add what system.clusters does not know. The zero value makes every
// replica a write replica, dialled as the cluster lists it.
type Options struct {
	// ReadWriteMod gives replica i, counted from 0, the write role if
	// i % ReadWriteMod == 0. Zero stands for 1.
	ReadWriteMod int
	// Hosts is an overlay on the replicas; the first rule that matches applies.
	Hosts []HostRule
	// Shards spells the cluster out, in its order. It is checked against the cluster.
	Shards []ShardSpec
	// Secure says that nodes are dialled with TLS.
	Secure bool
	// Ports applies to the replicas that the cluster lists, not to those of Shards.
	Ports PortRule
}

// HostRule overrides the fields that it sets for the replicas that it matches.
type HostRule struct {
	// Match is a path.Match pattern for a listed host, with or without its
	// port, in any letter case.
	Match      string
	Datacenter string
	Role       Role
	Address    string // without a port, it replaces the host alone
	Suffix     string // from its dot on; it is added to a listed name that lacks it
	TLSName    string
}

// ShardSpec is a shard as the operator wrote it down.
type ShardSpec struct {
	Weight   *uint32 // nil takes the cluster's
	Replicas []ReplicaSpec
}

// ReplicaSpec is a replica as the operator wrote it down.
type ReplicaSpec struct {
	Address    string // host:port
	Datacenter string
	Role       Role // empty follows ReadWriteMod
	TLSName    string
}

// Apply returns the listed cluster with addresses, roles and data centres
// filled in. An error means that the options do not fit the cluster.
func (o Options) Apply(listed Cluster) (Cluster, error) {
	if err := o.checkShards(listed); err != nil {
		return Cluster{}, err
	}
	cluster := Cluster{Name: listed.Name, Shards: slices.Clone(listed.Shards)}
	seen := map[string]Replica{}
	for s := range cluster.Shards {
		shard := &cluster.Shards[s]
		shard.Replicas = slices.Clone(shard.Replicas)
		if len(o.Shards) > 0 {
			shard.Replicas = o.Shards[s].replicas()
		}
		for i := range shard.Replicas {
			replica := &shard.Replicas[i]
			o.complete(replica, i)
			address := strings.ToLower(replica.Address)
			if other, ok := seen[address]; ok {
				return Cluster{}, sameNode(listed.Name, other, *replica)
			}
			seen[address] = *replica
		}
	}
	return cluster, nil
}

// Standalone returns one shard made of the given nodes, for a table that
// belongs to no cluster. Shards only lends roles and data centres to it.
func (o Options) Standalone(addresses []string) Cluster {
	written := map[string]Replica{}
	for _, spec := range o.Shards {
		for i, replica := range spec.replicas() {
			o.complete(&replica, i)
			written[strings.ToLower(replica.Address)] = replica
		}
	}
	shard := Shard{Number: 1, Weight: 1}
	for i, address := range addresses {
		replica, ok := written[strings.ToLower(address)]
		if !ok {
			replica = Replica{Host: address}
			o.complete(&replica, i)
			if rule, found := o.ruleLeadingTo(address); found {
				replica.TLSName = rule.TLSName
			}
		}
		// The operator gave this address to be dialled, so no rule rewrites it.
		replica.Address = address
		shard.Replicas = append(shard.Replicas, replica)
	}
	return Cluster{Shards: []Shard{shard}}
}

func (s ShardSpec) replicas() []Replica {
	replicas := make([]Replica, len(s.Replicas))
	for i, r := range s.Replicas {
		replicas[i] = Replica{Host: r.Address, Datacenter: r.Datacenter, Role: r.Role, TLSName: r.TLSName}
	}
	return replicas
}

// complete fills in the replica that stands at index in its shard.
func (o Options) complete(r *Replica, index int) {
	byPosition := Read
	if index%max(o.ReadWriteMod, 1) == 0 {
		byPosition = Write
	}
	var rule HostRule
	if i := slices.IndexFunc(o.Hosts, func(h HostRule) bool { return h.matches(r.Host) }); i >= 0 {
		rule = o.Hosts[i]
	}
	r.Role = cmp.Or(r.Role, rule.Role, byPosition)
	r.Datacenter = cmp.Or(r.Datacenter, rule.Datacenter)
	r.TLSName = cmp.Or(r.TLSName, rule.TLSName)
	usual := r.Host
	if len(o.Shards) == 0 {
		usual = o.Ports.apply(r.Host)
	}
	r.Address = cmp.Or(rule.Address, rule.addSuffix(usual))
	if _, _, err := net.SplitHostPort(r.Address); err != nil {
		_, port, _ := net.SplitHostPort(usual)
		r.Address = net.JoinHostPort(r.Address, port)
	}
}

func (h HostRule) addSuffix(hostPort string) string {
	host, port, _ := net.SplitHostPort(hostPort)
	if net.ParseIP(host) != nil || strings.HasSuffix(strings.ToLower(host), strings.ToLower(h.Suffix)) {
		return hostPort
	}
	return net.JoinHostPort(host+h.Suffix, port)
}

func (h HostRule) matches(hostPort string) bool {
	pattern, hostPort := strings.ToLower(h.Match), strings.ToLower(hostPort)
	host, _, _ := net.SplitHostPort(hostPort)
	withPort, _ := path.Match(pattern, hostPort)
	withoutPort, _ := path.Match(pattern, host)
	// To a pattern, the brackets of an IPv6 address are a character class.
	return withPort || withoutPort || pattern == hostPort
}

func (o Options) checkShards(listed Cluster) error {
	if len(o.Shards) == 0 {
		return nil
	}
	if len(o.Shards) != len(listed.Shards) {
		return fmt.Errorf("cluster %q has %d shards but topology.shards has %d: list them all, in the cluster's order",
			listed.Name, len(listed.Shards), len(o.Shards))
	}
	shardOf := listed.shardsByHost()
	if o.Ports.From != "" { // a rule for any port may lead several nodes to one address
		for host, number := range listed.shardsByHost() {
			shardOf[o.Ports.apply(host)] = number
		}
	}
	for i, spec := range o.Shards {
		shard := listed.Shards[i]
		if spec.Weight != nil && *spec.Weight != shard.Weight {
			return fmt.Errorf("shard %d has weight %d in cluster %q but %d in topology.shards: make them equal, or leave the weight out",
				shard.Number, shard.Weight, listed.Name, *spec.Weight)
		}
		for _, replica := range spec.Replicas {
			if number, ok := shardOf[strings.ToLower(replica.Address)]; ok && number != shard.Number {
				return fmt.Errorf("%s is in shard %d of cluster %q but in shard %d of topology.shards: follow the cluster's order",
					replica.Address, number, listed.Name, shard.Number)
			}
		}
	}
	return nil
}

// shardsByHost maps each listed host:port, in lower case, to its shard's number.
func (c Cluster) shardsByHost() map[string]int {
	numbers := map[string]int{}
	for _, shard := range c.Shards {
		for _, replica := range shard.Replicas {
			numbers[strings.ToLower(replica.Host)] = shard.Number
		}
	}
	return numbers
}

func sameNode(cluster string, a, b Replica) error {
	if strings.EqualFold(a.Host, b.Host) {
		return fmt.Errorf("%s stands twice in cluster %q: chute needs every node to be one replica of one shard", a.Host, cluster)
	}
	return fmt.Errorf("%s and %s of cluster %q would both be dialled at %s: give each a rule of its own in topology.hosts",
		a.Host, b.Host, cluster, a.Address)
}
