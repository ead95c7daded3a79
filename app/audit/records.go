package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/terminal"
)

// mostRowsAtZero is the most rows that pass for those of the first partition's first
// record. Rows from before the table had the columns read the same.
const mostRowsAtZero = 3

// trail is the offsets of one partition that are compared: from From up to end.
type trail struct {
	*Partition
	end int64
	// settled is where the offsets begin that may still be on their way to the table.
	settled int64
}

func (a *auditor) checkRecords(ctx context.Context) error {
	columns, source, err := a.recordSource()
	if err != nil && a.scope.limitsRecords() {
		return fmt.Errorf("the records cannot be compared: %w", err)
	}
	if err != nil {
		return excuse(err, &a.report.RecordsUnchecked)
	}
	if a.broker, err = kafka.New(a.Kafka); err != nil {
		return err
	}
	defer a.broker.Close()
	// What was committed before the replicas caught up is on them, however ingestion goes on.
	if err := a.readCommitted(ctx); err != nil {
		return err
	}
	if a.table.replicated {
		if err := a.chooseNodes(ctx, a.table); err != nil {
			return err
		}
	}
	names := a.Kafka.Topics
	if a.scope.Topic != "" {
		names = []string{a.scope.Topic}
	}
	topics, err := a.broker.Topics(ctx, names)
	if err != nil {
		return err
	}
	holders := [][]*node{a.nodes}
	if a.Target.Broadcast {
		holders = slices.Collect(slices.Chunk(a.nodes, 1))
	}
	for _, name := range names {
		if _, exists := topics[name]; !exists {
			return fmt.Errorf("topic %s does not exist: choose another with --topic, or use --placement-only", name)
		}
		for _, nodes := range holders {
			if err := a.checkTopic(ctx, name, topics[name], a.origins(nodes, source, columns, name)); err != nil {
				return err
			}
		}
	}
	if a.Plan == nil {
		a.note("each record is taken to give one row, as the pipeline cannot decode them: %v", a.NoPlan)
	}
	if a.mayHaveExpired() {
		a.note("a TTL deletes rows of %s, so absent records count as unknowable: give --since a time after which none has expired", a.table.name)
	}
	return nil
}

func (a *auditor) mayHaveExpired() bool { return a.table.expires && !a.scope.givesStart() }

func (a *auditor) recordSource() (c Columns, source string, err error) {
	if a.scope.PlacementOnly {
		return c, "", cannot("--placement-only was given")
	}
	if c, err = a.table.findColumns(a.Columns); err != nil {
		return c, "", err
	}
	if c.Topic == "" && len(a.Kafka.Topics) > 1 {
		return c, "", cannot("the pipeline has several topics, and %s does not store which; if it does, name it with --topic-column", a.table.name)
	}
	source, err = a.table.source(c)
	return c, source, err
}

func (a *auditor) readCommitted(ctx context.Context) error {
	a.committed = map[kafka.Partition]kafka.Committed{}
	for _, group := range a.Groups {
		offsets, err := a.broker.OffsetsOf(ctx, group)
		if err != nil {
			return err
		}
		maps.Copy(offsets, a.committed)
		a.committed = offsets
		// The right to ask a predecessor may have been withdrawn once it was not needed.
		known := kafka.TopicNames(kafka.Sorted(offsets))
		if !slices.ContainsFunc(a.Kafka.Topics, func(topic string) bool { return !slices.Contains(known, topic) }) {
			break
		}
	}
	return nil
}

func (a *auditor) checkTopic(ctx context.Context, name string, topic kafka.Topic, rows origins) error {
	partitions := slices.DeleteFunc(topic.Each(name), func(p kafka.Partition) bool {
		return len(a.scope.Partitions) > 0 && !slices.Contains(a.scope.Partitions, p.Number)
	})
	if len(partitions) == 0 {
		return fmt.Errorf("--partition: topic %s has the partitions 0 to %d", name, topic.Partitions-1)
	}
	extents, foreign, err := rows.extents(ctx, topic.Partitions)
	if err != nil {
		return err
	}
	if foreign > 0 {
		a.note("%s name no partition and offset of %s, and are left out", terminal.Count(int(foreign), "row"), name)
	}
	bounds, err := a.broker.Bounds(ctx, partitions)
	if err != nil {
		return err
	}
	var firsts map[kafka.Partition]kafka.Arrival
	if !a.scope.Since.IsZero() {
		if firsts, err = a.broker.FirstSince(ctx, []string{name}, a.scope.Since); err != nil {
			return err
		}
	}
	trails, uncommitted := map[int32]*trail{}, 0
	for _, p := range partitions {
		held, hasRows := extents[p.Number]
		t := a.newTrail(p, bounds[p], held, hasRows, firsts)
		if a.Target.Broadcast {
			t.Shard = rows.nodes[0].shard.Number
		}
		if _, found := a.committed[p]; !found && bounds[p].End > 0 {
			uncommitted++
		}
		trails[p.Number], a.report.Partitions = t, append(a.report.Partitions, t.Partition)
	}
	if uncommitted > 0 {
		a.note("%s of %s: no offset in the groups %q, so records after the last that every shard has stored are not missed; name the writer's group with --group",
			terminal.Count(uncommitted, "partition"), name, a.Groups)
	}
	log, err := a.newJournal(name, topic.ID, bounds)
	if err != nil {
		return err
	}
	return (&comparison{auditor: a, rows: rows, log: log, trails: trails}).run(ctx)
}

// newTrail decides for which offsets of a partition the table is answerable.
func (a *auditor) newTrail(p kafka.Partition, log kafka.Bounds, held extent, hasRows bool, firsts map[kafka.Partition]kafka.Arrival) *trail {
	t := &trail{Partition: &Partition{Topic: p.Topic, Number: p.Number}}
	if hasRows {
		t.end, t.settled = held.last+1, held.lastOfAll+1
	}
	committed, isCommitted := a.committed[p]
	switch {
	case isCommitted && a.scope.Where == "":
		t.end, t.settled = max(t.end, committed.Offset), committed.Offset
	case isCommitted:
		t.settled = committed.Offset
	}
	if t.end > log.End {
		a.note("%s ends at offset %d, but the table or the group has later ones: if the topic was recreated, leave the older rows out with --where", p, log.End)
		t.end = log.End
	}
	if a.scope.ToOffset >= 0 {
		t.end = min(t.end-1, a.scope.ToOffset) + 1
	}

	t.From, t.To = min(a.firstOffset(p, log, held, hasRows, firsts), t.end), t.end-1
	if !a.scope.givesStart() && a.scope.Where == "" {
		t.Earlier = max(t.From-log.Start, 0)
	}
	return t
}

func (a *auditor) firstOffset(p kafka.Partition, log kafka.Bounds, held extent, hasRows bool, firsts map[kafka.Partition]kafka.Arrival) int64 {
	var least int64
	if p.Number == 0 && held.atZero > mostRowsAtZero {
		a.note("%s have offset 0 of %s, as rows that are older than those columns do, and are left out", terminal.Count(int(held.atZero), "row"), p)
		least, held.atZero, hasRows = 1, 0, held.first > 0
	}
	first, found := firsts[p]
	from := log.End
	switch {
	case !a.scope.Since.IsZero() && !found:
		return log.End
	case a.scope.givesStart():
		return max(least, a.scope.FromOffset, first.Offset)
	case held.atZero > 0:
		return 0
	case hasRows:
		from = held.first
	}
	if a.scope.Where == "" && !a.table.expires && beganAtStart(p, a.committed[p]) {
		from = min(from, log.Start)
	}
	return max(least, from)
}

// beganAtStart reports whether chute has committed the offset, in a group that took
// the partition from its start. Of other writers only the rows tell where they began.
func beganAtStart(p kafka.Partition, committed kafka.Committed) bool {
	stored, err := ledger.Decode(committed.Metadata)
	return err == nil && stored != nil && p.Number >= stored.LatestBelow
}
