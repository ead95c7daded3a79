package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/ingest/fill"
	"github.com/chute-ingest/chute/topology"
)

// layout is one version of the cluster's definition.
type layout struct {
	weights []uint32
	// writers has a bit for each replica with the write role.
	writers uint
}

func datacenter(i int) string { return fmt.Sprint("dc", i) }

// newLayout defines the cluster anew, over all the shards that exist.
func (w *world) newLayout(dice *rand.Rand) {
	l := layout{writers: 1 + dice.UintN(7)}
	for range w.shards {
		l.weights = append(l.weights, oneOf[uint32](dice, 0, 1, 1, 1, 2, 5))
	}
	l.weights[dice.IntN(len(l.weights))]++
	w.layouts = append(w.layouts, l)
	w.history.add("the weights are %v, and the write replicas %03b", l.weights, l.writers)
}

// redirect changes the cluster.
func (w *world) redirect(dice *rand.Rand) {
	switch {
	case w.rekeys && w.key == hashKey:
		w.key = randomKey
		w.note(newKey, w.key)
	case !w.rekeys && dice.IntN(3) == 0:
		w.addShard(w.shardKinds[0])
	}
	w.newLayout(dice)
	w.announce(dice)
}

// announce lets the instances learn of a change one by one.
func (w *world) announce(dice *rand.Rand) {
	for _, p := range w.slots {
		w.after(w.lasting(between(dice, 0, 8*time.Second)), func() {
			w.history.add("%s is redirected", p.name)
			p.pipeline.Redirect(p.destination())
		})
	}
}

// destination is what the process would discover now.
func (p *process) destination() *ingest.Destination {
	w := p.world
	l := w.layouts[len(w.layouts)-1]
	d := &ingest.Destination{
		Plan: w.compile(), CheckColumns: p.columnCheck(w.agreed), TableIDs: []string{"the table"},
		HasRows: slices.ContainsFunc(w.broker.records, func(r *record) bool { return len(r.parts) > 0 }),
		Limits:  fill.Limits{MaxWait: w.maxWait, MaxRows: w.maxRows, MaxBytes: 8 << 20, FetchBytes: 1 << 20},
	}
	for i, s := range w.shards {
		described := topology.Shard{Number: i + 1, Weight: l.weights[i], InternalReplication: s.replicated}
		for j, n := range s.nodes {
			role := topology.Read
			if l.writers>>j&1 == 1 {
				role = topology.Write
			}
			described.Replicas = append(described.Replicas, topology.Replica{Address: n.address, Datacenter: datacenter((i + j) % w.datacenters), Role: role})
		}
		d.Shards = append(d.Shards, deliver.Options{
			Shard: described, Datacenter: p.datacenter, Dial: s.dialer(p), Rehearse: s.rehearser(p),
			Replicated: s.replicated, Copies: s.replicas, MinCopies: w.minCopies, Window: time.Hour,
		})
	}
	return d
}
