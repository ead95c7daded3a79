package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/chute-ingest/chute/ingest/deadletter"
	"github.com/chute-ingest/chute/integration/testcluster"
)

type origin struct {
	partition int32
	offset    int64
}

// row is a stored row, or what a good record should become.
type row struct {
	origin
	id uint64
}

// findings count records. A stray one is in a place that no record of the topic explains.
type findings struct{ found, lost, doubled, misplaced, stray int }

func (f findings) clean() bool { return f == findings{found: f.found} }

// audit compares the acknowledged records with every replica and with the dead letters.
func (r *rig) audit(ctx context.Context, out io.Writer) error {
	records, err := r.cluster.Broker.ReadTopic(ctx, topic)
	if err == nil {
		err = r.load.matches(records)
	}
	if err != nil {
		return err
	}
	good, malformed := map[row]bool{}, map[origin]bool{}
	var highest uint64
	for _, record := range records {
		var value struct{ ID uint64 }
		switch at := (origin{record.Partition, record.Offset}); {
		case record.Value == nil:
		case json.Unmarshal(record.Value, &value) != nil:
			malformed[at] = true
		default:
			good[row{at, value.ID}], highest = true, max(highest, value.ID)
		}
	}
	// The server says where each id belongs.
	shards, err := r.cluster.Nodes[0].Query(ctx, fmt.Sprintf("SELECT toUInt8(intHash64(number) %% %d) FROM numbers(%d) ORDER BY number FORMAT RowBinary", r.Shards, highest+2))
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\tfound\tlost\tdoubled\tmisplaced\tstray\tin the view\t")
	clean := true
	report := func(name string, f findings, view string) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%s\t\n", name, f.found, f.lost, f.doubled, f.misplaced, f.stray, view)
		clean = clean && f.clean()
	}
	for _, node := range r.cluster.Nodes {
		stored, err := storedRows(ctx, node)
		if err != nil {
			return err
		}
		view, err := node.Query(ctx, "SELECT sum(rows) FROM counts")
		if err != nil {
			return err
		}
		report(node.Name(), compare(good, stored, func(id uint64) bool { return int(shards[id]) == node.Shard }), view)
		clean = clean && view == fmt.Sprint(len(stored))
	}
	letters, err := r.auditLetters(ctx, malformed)
	if err != nil {
		return err
	}
	report("dead letters", letters, "")
	if err := table.Flush(); err != nil {
		return err
	}
	if !clean {
		return errors.New("records were lost, doubled or misplaced")
	}
	fmt.Fprintf(out, "\nAll %d records are accounted for, %d of them as tombstones.\n", len(records), len(records)-len(good)-len(malformed))
	return nil
}

func storedRows(ctx context.Context, node *testcluster.Node) ([]row, error) {
	text, err := node.Query(ctx, "SELECT _partition, _offset, id FROM local")
	if err != nil {
		return nil, err
	}
	var rows []row
	for line := range strings.Lines(text) {
		var r row
		if _, err := fmt.Sscan(line, &r.partition, &r.offset, &r.id); err != nil {
			return nil, fmt.Errorf("read the rows of %s: %w", node.Name(), err)
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// compare accounts for one replica's rows.
func compare(good map[row]bool, stored []row, belongs func(id uint64) bool) (f findings) {
	seen := make(map[row]bool, len(stored))
	for _, r := range stored {
		switch {
		case !good[r]:
			f.stray++
		case !belongs(r.id):
			f.misplaced++
		case seen[r]:
			f.doubled++
		default:
			f.found++
		}
		seen[r] = true
	}
	for r := range good {
		if belongs(r.id) && !seen[r] {
			f.lost++
		}
	}
	return f
}

// auditLetters counts a letter once, as they may repeat.
func (r *rig) auditLetters(ctx context.Context, malformed map[origin]bool) (f findings, err error) {
	letters, err := r.cluster.Broker.ReadTopic(ctx, deadLetters)
	if err != nil {
		return f, err
	}
	seen := map[origin]bool{}
	for _, letter := range letters {
		headers := map[string]string{}
		for _, header := range letter.Headers {
			headers[header.Key] = string(header.Value)
		}
		var at origin
		if _, err := fmt.Sscan(headers[deadletter.HeaderPartition]+" "+headers[deadletter.HeaderOffset], &at.partition, &at.offset); err != nil || !malformed[at] {
			f.stray++
		} else {
			seen[at] = true
		}
	}
	f.found, f.lost = len(seen), len(malformed)-len(seen)
	return f, nil
}
