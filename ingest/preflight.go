package ingest

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chute-ingest/chute/ingest/kafka"
)

// Preflight returns what in the group would stop or stall a new pipeline that is
// given all the partitions. It neither joins nor commits, and ignores o.Log and o.Registerer.
func Preflight(ctx context.Context, o Options, d *Destination, partitions []kafka.Partition) (faults []error) {
	o.Log, o.Registerer = slog.New(slog.DiscardHandler), prometheus.NewRegistry()
	p := New(o, d)
	defer p.drain()
	t := &term{pipeline: p, target: &target{Destination: d}, lease: &lease{partitions: partitions}, filling: ctx}
	if err := p.checkRivals(ctx, p.label()); err != nil {
		faults = append(faults, err)
	}
	state, err := t.readGroup()
	if err == nil {
		err = t.startNewPartitions(state)
	}
	if err != nil {
		return append(faults, err)
	}
	open, done := state.batches()
	for id, b := range open {
		if !done[id] && !o.Resend && !d.canReplay(len(b.Shards), b.Fingerprint) {
			faults = append(faults, b.routedOtherwise())
		}
	}
	return faults
}
