package audit

import (
	"context"
	"maps"
	"slices"
)

const (
	// leastWidth is the offsets in a block, and a bucket is a whole number of blocks.
	leastWidth = 4096
	// mostBuckets is about how many a topic is cut into, whatever its size.
	mostBuckets = 1 << 16
	// blocksAtOnce are looked up in one query.
	blocksAtOnce = 256
)

// span is the offsets of a partition from one up to another.
type span struct {
	partition int32
	from, to  int64
}

func (s span) block() bucket { return bucket{s.partition, s.from / leastWidth} }

// cut divides a span at the multiples of width.
func (s span) cut(width int64) (pieces []span) {
	for from := s.from; from < s.to; from = (from/width + 1) * width {
		pieces = append(pieces, span{s.partition, from, min((from/width+1)*width, s.to)})
	}
	return pieces
}

// comparison holds one topic against the table, in three steps of rising cost. A bucket
// is in order if its digest is that of one row an offset, or else that of what Kafka
// holds. Only in the other buckets is each offset looked up.
type comparison struct {
	*auditor
	rows   origins
	log    *journal
	trails map[int32]*trail
}

func (c *comparison) run(ctx context.Context) error {
	var total int64
	for _, t := range c.trails {
		total += t.end - t.From
	}
	if total == 0 {
		return nil
	}
	width := (total/mostBuckets/leastWidth + 1) * leastWidth
	digests, err := c.rows.digests(ctx, c.trails, width)
	if err != nil {
		return err
	}
	var suspects []span
	for _, p := range slices.Sorted(maps.Keys(c.trails)) {
		t := c.trails[p]
		for _, s := range (span{p, t.From, t.end}).cut(width) {
			explained, err := c.explain(ctx, s, digests[bucket{p, s.from / width}])
			if err != nil {
				return err
			}
			switch size := s.to - s.from; {
			case explained:
			case c.lookups+size > c.scope.MaxLookups:
				t.Unexamined += size
			default:
				suspects, c.lookups = append(suspects, s.cut(leastWidth)...), c.lookups+size
			}
		}
	}
	for spans := range slices.Chunk(suspects, blocksAtOnce) {
		if err := c.lookUp(ctx, spans); err != nil {
			return err
		}
	}
	return c.judgeRepeats(ctx)
}

// explain tallies a bucket if its digest says how many rows each offset has.
func (c *comparison) explain(ctx context.Context, s span, found digest) (bool, error) {
	t := c.trails[s.partition]
	if found.rows == s.to-s.from && found == oneRowEach(s) {
		t.Stored += found.rows
		return true, nil
	}
	isEmpty := found.rows == 0 && c.scope.Where == ""
	trial := &trail{Partition: &Partition{}, settled: t.settled}
	var expected digest
	err := c.log.read(ctx, s, func(f fact) {
		rows := f.kept
		if f.hasLetter || isEmpty {
			rows = 0
		}
		expected.add(f.offset, rows)
		c.judge(trial, f, stored{rows, rows})
	})
	// What --where hides may be in the table all the same.
	if err != nil || expected != found || c.scope.Where != "" && trial.Missing+trial.Unknowable > 0 {
		return false, err
	}
	t.add(trial.Counts)
	for _, run := range trial.Examples {
		t.remember(run, c.scope.Examples)
	}
	return true, nil
}

func oneRowEach(s span) (d digest) {
	for offset := s.from; offset < s.to; offset++ {
		d.add(offset, 1)
	}
	return d
}

func (c *comparison) lookUp(ctx context.Context, spans []span) error {
	counts, err := c.rows.count(ctx, spans)
	if err != nil {
		return err
	}
	for _, s := range spans {
		t, block := c.trails[s.partition], counts[s.block()]
		if err := c.log.read(ctx, s, func(f fact) { c.judge(t, f, block[f.offset%leastWidth]) }); err != nil {
			return err
		}
	}
	return nil
}

// judge tallies one offset.
func (c *comparison) judge(t *trail, f fact, rows stored) {
	fault := func(counter *int64, what Fault, found, due int64) {
		*counter++
		t.remember(Stretch{Fault: what, From: f.offset, To: f.offset, Rows: found, Due: due}, c.scope.Examples)
	}
	switch lacks := rows.all < f.kept || rows.all == 0 && f.kind == unreadable; {
	case f.kind == readable && rows.chosen > f.decoded:
		fault(&t.Doubled, Doubled, rows.chosen, f.decoded)
	case f.kind != readable && rows.chosen > 1:
		fault(&t.Repeated, Repeated, rows.chosen, 0)
	case rows.all > 0 && !lacks:
		t.Stored++
	case f.offset >= t.settled:
		t.Pending++
	case f.hasLetter:
		t.DeadLettered++
	case f.kind == outOfReach, lacks && c.mayHaveExpired():
		t.Unknowable++
	case f.kind == unreadable:
		fault(&t.Missing, Unreadable, 0, 0)
	case lacks:
		fault(&t.Missing, Missing, rows.all, f.kept)
	case f.kind == noRecord:
		t.NoRecord++
	case f.kind == tombstone:
		t.Tombstones++
	default:
		t.Filtered++
	}
}

// repeatsProbe is how many offsets are read to learn how many rows a record gives.
const repeatsProbe = 1 << 16

// judgeRepeats settles the offsets with several rows whose record cannot be read. They
// are doubled, if every record that could be read has given one row at most.
func (c *comparison) judgeRepeats(ctx context.Context) error {
	var repeated []*trail
	for p, t := range c.trails {
		if t.Repeated == 0 {
			continue
		}
		repeated = append(repeated, t)
		start := c.log.bounds[c.log.partitionOf(span{partition: p})].Start
		if err := c.log.read(ctx, span{p, start, start + repeatsProbe}, func(fact) {}); err != nil {
			return err
		}
	}
	if c.log.mostRows != 1 {
		return nil
	}
	for _, t := range repeated {
		t.Doubled, t.Repeated = t.Doubled+t.Repeated, 0
		examples := t.Examples
		t.Examples = nil
		for _, run := range examples {
			if run.Fault == Repeated {
				run.Fault, run.Due = Doubled, 1
			}
			t.remember(run, c.scope.Examples)
		}
	}
	return nil
}
