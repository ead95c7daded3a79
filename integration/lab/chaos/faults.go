package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster/proxy"
	"github.com/chute-ingest/chute/internal/retry"
)

// victim is something that suffers one fault at a time.
type victim struct {
	kind, name string
	faults     []fault
}

type fault struct {
	name   string
	inject func()
	heal   func(context.Context) error
}

func (f fault) apply(ctx context.Context, delay, length time.Duration) error {
	if err := retry.Sleep(ctx, delay); err != nil {
		return err
	}
	f.inject()
	if err := retry.Sleep(ctx, length); err != nil {
		return err
	}
	return f.heal(ctx)
}

func (r *rig) victims() []victim {
	broker := r.cluster.Broker
	victims := []victim{{"the broker", "the broker", append(processFaults(broker), networkFaults(broker.Proxy)...)}}
	for _, keeper := range r.cluster.Keepers {
		victims = append(victims, victim{"a ZooKeeper", keeper.Name(), processFaults(keeper)})
	}
	for n, node := range r.cluster.Nodes {
		var links []*proxy.Proxy
		for _, instance := range r.instances {
			links = append(links, instance.links[n])
		}
		victims = append(victims, victim{"a replica", node.Name(), append(processFaults(node), networkFaults(links...)...)})
	}
	for i, instance := range r.instances {
		name := fmt.Sprint("instance ", i+1)
		drain := fault{"drain", func() { _, _ = instance.Terminate(context.Background()) }, instance.Restart}
		victims = append(victims,
			victim{"an instance", name, append(processFaults(instance), drain)},
			victim{"an instance", name, networkFaults(instance.links...)})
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
		{"kill", p.Kill, p.Restart},
		{"freeze", p.Freeze, func(context.Context) error { p.Thaw(); return nil }},
	}
}

func networkFaults(links ...*proxy.Proxy) []fault {
	on := func(name string, kind proxy.Fault) fault {
		return fault{name, func() {
			for _, link := range links {
				link.Inject(kind)
			}
		}, func(context.Context) error {
			for _, link := range links {
				link.Heal()
			}
			return nil
		}}
	}
	return []fault{on("cut off", proxy.BlackHole), on("lose the answers of", proxy.DropAnswers), on("delay the bytes of", proxy.Hold)}
}
