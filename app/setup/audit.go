package setup

import (
	"context"
	"maps"
	"slices"

	"github.com/chute-ingest/chute/app/audit"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/topology/catalog"
)

// Audit describes the pipeline to package audit. Unlike Resolve it needs no table
// that chute could deliver to, and no key that chute can evaluate.
func (p Pipeline) Audit(ctx context.Context) (audit.Pipeline, error) {
	discovery := p.Discovery()
	discovery.AtLeastOnce, discovery.MinCopies = true, 0
	target, err := catalog.Discover(ctx, discovery)
	if err != nil {
		return audit.Pipeline{}, err
	}
	a := audit.Pipeline{
		Name: p.Own.Name, Target: target, Connection: p.connectionTo(target), Datacenter: p.Config.Datacenter,
		Kafka: p.Kafka(), Groups: []string{p.Own.Group}, DeadLetterTopic: p.Own.DeadLetterTopic,
	}
	if old := p.Own.InitialOffset.Group; old != "" {
		a.Groups = append(a.Groups, old)
	}
	origin := map[string]*string{"topic": &a.Columns.Topic, "partition": &a.Columns.Partition, "offset": &a.Columns.Offset}
	for _, name := range slices.Sorted(maps.Keys(p.Own.Columns)) {
		if column := origin[p.Own.Columns[name].Kafka]; column != nil && *column == "" {
			*column = name
		}
	}
	a.Plan, a.NoPlan = p.keylessPlan(*target)
	return a, nil
}

func (p Pipeline) keylessPlan(target catalog.Target) (*plan.Plan, error) {
	schemas, err := p.registry()
	if err != nil {
		return nil, err
	}
	mapping, err := p.mapping(schemas)
	if err != nil {
		return nil, err
	}
	target.Key, target.PartitionKey = "", ""
	return plan.Compile(&target, mapping)
}
