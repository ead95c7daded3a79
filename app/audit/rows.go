package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// origins asks some shards which offsets of one topic they hold, all taken together.
type origins struct {
	nodes []*node
	// rows is a subquery with the columns chute_partition, chute_offset and chute_chosen.
	rows string
}

func (a *auditor) origins(nodes []*node, source string, c Columns, topic string) origins {
	ofTopic := "1"
	if c.Topic != "" {
		ofTopic = fmt.Sprintf("toString(%s) = %s", chsql.Identifier(c.Topic), chsql.Literal(topic))
	}
	return origins{nodes, fmt.Sprintf("(SELECT %s AS chute_partition, %s AS chute_offset, ifNull(toBool(%s), false) AS chute_chosen FROM %s WHERE %s)",
		a.table.integer(c.Partition), a.table.integer(c.Offset), condition(a.scope.Where), source, ofTopic)}
}

// extent sums up the offsets that the table has of a partition.
type extent struct {
	// atZero counts the rows of offset 0, and first is the least offset above it, or 0.
	atZero, first, last int64
	// lastOfAll is the last offset that every shard with rows has reached.
	lastOfAll int64
}

// extents also counts the rows that name none of so many partitions.
func (o origins) extents(ctx context.Context, partitions int32) (extents map[int32]extent, foreign int64, err error) {
	extents = map[int32]extent{}
	err = askAll(ctx, o.nodes, fmt.Sprintf(`
		SELECT toString(if(chute_partition BETWEEN 0 AND %d AND chute_offset >= 0, chute_partition, -1) AS p), toString(count()),
			toString(countIf(chute_offset = 0)), toString(minIf(chute_offset, chute_offset > 0)), toString(max(chute_offset))
		FROM %s WHERE chute_chosen GROUP BY p`, partitions-1, o.rows), func(row []string) {
		p, own := int32(number(row[0])), extent{number(row[2]), number(row[3]), number(row[4]), number(row[4])}
		if p < 0 {
			foreign += number(row[1])
			return
		}
		if other, found := extents[p]; found {
			if own.first == 0 || other.first != 0 && other.first < own.first {
				own.first = other.first
			}
			own = extent{own.atZero + other.atZero, own.first, max(own.last, other.last), min(own.last, other.lastOfAll)}
		}
		extents[p] = own
	})
	return extents, foreign, err
}

// digest stands for a multiset of offsets. Those of shards add up, and a missing
// offset does not cancel a doubled one.
type digest struct {
	rows int64
	sum  uint64
}

func (d *digest) add(offset, rows int64) {
	d.rows, d.sum = d.rows+rows, d.sum+uint64(rows)*intHash64(uint64(offset))
}

// intHash64 is the server's function of that name.
func intHash64(x uint64) uint64 {
	x ^= 0x4CF2D2BAAE6DA887
	x = (x ^ x>>33) * 0xFF51AFD7ED558CCD
	x = (x ^ x>>33) * 0xC4CEB9FE1A85EC53
	return x ^ x>>33
}

type bucket struct {
	partition int32
	// number is that of its offsets, divided by the width.
	number int64
}

// digests reads the table once. Its memory, here and on the servers, follows the number of buckets.
func (o origins) digests(ctx context.Context, trails map[int32]*trail, width int64) (map[bucket]digest, error) {
	var froms, tos []string
	for p := range slices.Max(slices.Collect(maps.Keys(trails))) + 1 {
		var from, to int64
		if t := trails[p]; t != nil {
			from, to = t.From, t.end
		}
		froms, tos = append(froms, strconv.FormatInt(from, 10)), append(tos, strconv.FormatInt(to, 10))
	}
	digests := map[bucket]digest{}
	err := askAll(ctx, o.nodes, fmt.Sprintf(`
		SELECT toString(chute_partition), toString(intDiv(chute_offset, %d) AS b), toString(count()), toString(toInt64(sum(intHash64(chute_offset))))
		FROM %s WHERE chute_chosen AND chute_partition >= 0 AND chute_offset >= [%s][chute_partition + 1] AND chute_offset < [%s][chute_partition + 1]
		GROUP BY chute_partition, b`, width, o.rows, strings.Join(froms, ","), strings.Join(tos, ",")), func(row []string) {
		b := bucket{int32(number(row[0])), number(row[1])}
		digests[b] = digest{digests[b].rows + number(row[2]), digests[b].sum + uint64(number(row[3]))}
	})
	return digests, err
}

// stored counts the rows of one offset: all, and those that --where chooses.
type stored struct{ all, chosen int64 }

// count reads the table once, and returns the rows at each offset of each span.
// The spans lie within one block of leastWidth offsets each.
func (o origins) count(ctx context.Context, spans []span) (map[bucket][]stored, error) {
	counts := map[bucket][]stored{}
	var blocks []string
	least, most := spans[0].from, spans[0].to
	for _, s := range spans {
		b := s.block()
		counts[b], blocks = make([]stored, leastWidth), append(blocks, fmt.Sprintf("(%d,%d)", b.partition, b.number))
		least, most = min(least, s.from), max(most, s.to)
	}
	err := askAll(ctx, o.nodes, fmt.Sprintf(`
		SELECT toString(chute_partition), toString(intDiv(chute_offset, %[1]d) AS b),
			arrayStringConcat(groupArray(concat(toString(chute_offset %% %[1]d), ' ', toString(total), ' ', toString(chosen))), ',')
		FROM (
			SELECT chute_partition, chute_offset, count() AS total, countIf(chute_chosen) AS chosen FROM %s
			WHERE chute_offset >= %d AND chute_offset < %d AND (chute_partition, intDiv(chute_offset, %[1]d)) IN (%[5]s)
			GROUP BY chute_partition, chute_offset)
		GROUP BY chute_partition, b`, leastWidth, o.rows, least, most, strings.Join(blocks, ",")), func(row []string) {
		block := counts[bucket{int32(number(row[0])), number(row[1])}]
		for item := range strings.SplitSeq(row[2], ",") {
			fields := strings.Fields(item)
			s := &block[number(fields[0])]
			s.all, s.chosen = s.all+number(fields[1]), s.chosen+number(fields[2])
		}
	})
	return counts, err
}
