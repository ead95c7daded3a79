package topology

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
}

// HostRule overrides the fields that it sets for the replicas that it matches.
type HostRule struct {
	Match      string
	Datacenter string
	Role       Role
	Address    string
}

// ShardSpec is a shard as the operator wrote it down.
type ShardSpec struct {
	Weight   *uint32 // nil takes the cluster's
	Replicas []ReplicaSpec
}

// ReplicaSpec is a replica as the operator wrote it down.
type ReplicaSpec struct {
	Address    string
	Datacenter string
	Role       Role // empty follows ReadWriteMod
}
