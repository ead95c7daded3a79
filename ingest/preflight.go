package ingest

import (
	"context"
	"log/slog"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/ingest/start"
	"github.com/chute-ingest/chute/internal/kafka"
)

// Preflight returns what in the group would stop or stall a new pipeline that is
// given all the partitions. It neither joins nor commits, and ignores o.Log and o.Registerer.
func Preflight(ctx context.Context, o Options, d *Destination, partitions []kafka.Partition) (faults []error) {
	o.Log = slog.New(slog.DiscardHandler)
	starter := o.newStarter()
	if err := starter.CheckMembers(ctx, start.NewLabel(d.TableIDs)); err != nil {
		faults = append(faults, err)
	}
	group, err := starter.ReadGroup(ctx, partitions)
	if err == nil {
		err = starter.Place(ctx, group, partitions, d.HasRows)
	}
	if err != nil {
		return append(faults, err)
	}
	_, unfinished := ledger.Recover(group, kafka.Sorted(group.Entries))
	for _, m := range unfinished {
		if !o.Resend && !d.canReplay(len(m.Shards), m.Fingerprint) {
			faults = append(faults, routedOtherwise(m))
		}
	}
	return faults
}
