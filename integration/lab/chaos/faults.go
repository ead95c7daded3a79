package chaos

import (
	"context"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster/proxy"
	"github.com/chute-ingest/chute/internal/retry"
)

// The names by which Options.Only chooses faults.
const (
	kill        = "kill"
	freeze      = "freeze"
	drain       = "drain"
	cutOff      = "cut-off"
	loseAnswers = "lose-answers"
	delayBytes  = "delay"
	killWriter  = "kill-writer"
	moveLeaders = "move-leaders"
	staleBroker = "stale-broker"
)

// FaultNames lists the faults that a cluster of this size can suffer.
func (o Options) FaultNames() []string {
	names := []string{kill, freeze, drain, cutOff, loseAnswers, delayBytes}
	if o.Replicas > 1 {
		names = append(names, killWriter)
	}
	if o.Brokers > 1 {
		names = append(names, moveLeaders)
	}
	if o.Brokers > 2 { // the others must make up the in-sync replicas without it
		names = append(names, staleBroker)
	}
	return names
}

// victim is something that suffers one fault at a time.
type victim struct {
	kind, name string
	// parts are what its faults touch, and no other fault may touch meanwhile.
	parts  []string
	faults []fault
}

func single(kind, name string, faults ...fault) victim {
	return victim{kind, name, []string{name}, faults}
}

type fault struct {
	name string
	// verb stands before the victim in the report.
	verb string
	// apply returns when the fault has lasted for length at least, and is healed.
	apply func(ctx context.Context, length time.Duration) error
}

func lasting(name, verb string, inject func(), heal func(context.Context) error) fault {
	return fault{name, verb, func(ctx context.Context, length time.Duration) error {
		inject()
		if err := retry.Sleep(ctx, length); err != nil {
			return err
		}
		return heal(ctx)
	}}
}

func (r *rig) victims() (victims []victim) {
	for _, broker := range r.cluster.Broker.Nodes {
		victims = append(victims, single("a broker", brokerName(broker), append(processFaults(broker), networkFaults(broker.Proxy)...)...), r.leadership(broker))
	}
	for _, keeper := range r.cluster.Keepers {
		victims = append(victims, single("a ZooKeeper", keeper.Name(), processFaults(keeper)...))
	}
	for n, node := range r.cluster.Nodes {
		var links []*proxy.Proxy
		for _, instance := range r.instances {
			links = append(links, instance.links[n])
		}
		victims = append(victims, single("a replica", node.Name(), append(processFaults(node), networkFaults(links...)...)...))
	}
	for _, shard := range r.cluster.Shards {
		victims = append(victims, r.writerOf(shard))
	}
	for _, instance := range r.instances {
		terminate := lasting(drain, "drain", func() { _, _ = instance.Terminate(context.Background()) }, instance.Restart)
		victims = append(victims,
			single("an instance", instance.name, append(processFaults(instance), terminate)...),
			single("an instance", "the links of "+instance.name, networkFaults(instance.links...)...))
	}
	return victims
}

type process interface {
	Kill()
	Restart(context.Context) error
	Freeze()
	Thaw()
}

func processFaults(p process) []fault {
	return []fault{
		lasting(kill, "kill", p.Kill, p.Restart),
		lasting(freeze, "freeze", p.Freeze, func(context.Context) error { p.Thaw(); return nil }),
	}
}

func networkFaults(links ...*proxy.Proxy) []fault {
	on := func(name, verb string, kind proxy.Fault) fault {
		return lasting(name, verb, func() {
			for _, link := range links {
				link.Inject(kind)
			}
		}, func(context.Context) error {
			for _, link := range links {
				link.Heal()
			}
			return nil
		})
	}
	return []fault{
		on(cutOff, "cut off", proxy.BlackHole),
		on(loseAnswers, "lose the answers of", proxy.DropAnswers),
		on(delayBytes, "delay the bytes of", proxy.Hold),
	}
}
