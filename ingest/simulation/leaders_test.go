package simulation

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
)

// staleLeader is a broker that has not heard of its successor, and still answers for a partition.
type staleLeader struct {
	epoch int32
	// watermark stops short of the records that it holds.
	watermark int64
	until     time.Time
	// readers go on fetching from it, and get nothing new.
	readers []*process
}

// epoch is that of the partition's next record. Leaders also change in good order, every 40 offsets.
func (b *broker) epoch(p kafka.Partition) int32 { return int32(len(b.logs[p])/40) + b.deposed[p] }

// deposeLeaders gives about half of the partitions a new leader, without the old one's knowledge.
func (b *broker) deposeLeaders(dice *rand.Rand) {
	w, outage := b.world, b.world.outage(dice)
	half := func() bool { return dice.IntN(2) == 0 }
	readers := slices.DeleteFunc(slices.Clone(w.slots), func(*process) bool { return half() })
	for _, p := range b.partitions {
		if half() {
			b.stale[p] = &staleLeader{b.epoch(p), max(int64(len(b.logs[p])-dice.IntN(3)), 0), time.Now().Add(outage), readers}
			b.deposed[p]++
		}
	}
	w.after(outage, b.appended.raise)
}

func (b *broker) staleLeader(p kafka.Partition) *staleLeader {
	if l := b.stale[p]; l != nil && time.Now().Before(l.until) {
		return l
	}
	return nil
}

// misledBy returns the stale leader that answers one request, or nil if the true one does.
func (c client) misledBy(p kafka.Partition) *staleLeader {
	if l := c.broker.staleLeader(p); l != nil && c.world.dice(c.name+" asks the leader of "+p.String()).IntN(2) == 0 {
		return l
	}
	return nil
}

// end is how far the reader's leader lets it read.
func (r *reader) end(p kafka.Partition) int64 {
	if l := r.broker.staleLeader(p); l != nil && slices.Contains(l.readers, r.process) {
		return l.watermark
	}
	return int64(len(r.broker.logs[p]))
}
