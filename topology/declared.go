package topology

import "maps"

// Declared returns the cluster that Shards spells out, without asking any node.
// A shard without a weight has the server's default of 1.
func (o Options) Declared(name string) (Cluster, error) {
	listed := Cluster{Name: name}
	for i, spec := range o.Shards {
		shard := Shard{Number: i + 1, Weight: 1, InternalReplication: true}
		if spec.Weight != nil {
			shard.Weight = *spec.Weight
		}
		listed.Shards = append(listed.Shards, shard)
	}
	cluster, err := o.Apply(listed)
	cluster.Secure = o.Secure
	return cluster, err
}

// Macros returns the node's macros. The caller owns the result.
func (v *View) Macros() map[string]string { return maps.Clone(v.macros) }
