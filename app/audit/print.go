package audit

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/chute-ingest/chute/internal/terminal"
)

// mostPartitions is how many with faults are described; the JSON has them all.
const mostPartitions = 20

type printer struct {
	strings.Builder
	terminal.Painter
}

func (p *printer) line(format string, args ...any) {
	p.WriteString(terminal.Safe(fmt.Sprintf(format, args...)) + "\n")
}

func (p *printer) heading(question, unchecked string, ok, decided bool) {
	verdict := p.Paint(terminal.Green, "ok")
	switch {
	case unchecked != "":
		verdict = p.Paint(terminal.Yellow, "not checked") + ", since " + terminal.Safe(unchecked)
	case !ok:
		verdict = p.Paint(terminal.Red, "FAULT")
	case !decided:
		verdict = p.Paint(terminal.Yellow, "inconclusive")
	}
	p.WriteString("\n" + p.Paint(terminal.Bold, question) + ": " + verdict + "\n")
}

// Print describes the report for people.
func (r *Report) Print(w io.Writer) error {
	p := &printer{Painter: terminal.PainterFor(w)}
	p.line("Pipeline %s, table %s", r.Pipeline, r.Table)
	p.heading("Placement", r.PlacementUnchecked, r.Misplaced == 0, true)
	if r.Key != "" {
		p.line("  by the key %s", r.Key)
	}
	for _, shard := range r.Shards {
		p.shard(shard, r.PlacementUnchecked == "")
	}
	p.heading("Records", r.RecordsUnchecked, r.Records.ok(), r.Records.undecided() == 0)
	if r.RecordsUnchecked == "" {
		p.records(r)
	}
	for _, note := range r.Notes {
		p.line("")
		p.line("Note: %s", note)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *printer) shard(s *Shard, checked bool) {
	misplaced := ""
	if checked {
		misplaced = ", " + humanize.Comma(s.Misplaced) + " misplaced"
	}
	p.line("  shard %d at %s: %s%s", s.Number, s.Replica, terminal.Count(int(s.Rows), "row"), misplaced)
	for _, stray := range s.Examples {
		p.line("    belongs on shard %d: %s", stray.Shard, stray.Row)
	}
}

func (p *printer) records(r *Report) {
	p.line("  the offsets of %s:", terminal.Count(len(r.Partitions), "partition"))
	for _, c := range r.Records.each() {
		if always := c.n == &r.Records.Stored || c.n == &r.Records.Missing || c.n == &r.Records.Doubled; always || *c.n > 0 {
			p.line("  %15s  %s", humanize.Comma(*c.n), c.meaning)
		}
	}
	described := 0
	for _, partition := range r.Partitions {
		if partition.ok() && partition.Repeated == 0 {
			continue
		}
		if described++; described <= mostPartitions {
			p.partition(partition)
		}
	}
	if described > mostPartitions {
		p.line("  and %s, which --json lists", terminal.Count(described-mostPartitions, "more partition"))
	}
}

func (p *printer) partition(partition *Partition) {
	name := fmt.Sprintf("%s/%d", partition.Topic, partition.Number)
	if partition.Shard > 0 {
		name += fmt.Sprintf(" on shard %d", partition.Shard)
	}
	p.line("  %s, offsets %d to %d: %s missing, %s doubled", name, partition.From, partition.To, humanize.Comma(partition.Missing), humanize.Comma(partition.Doubled))
	for _, run := range partition.Examples {
		offsets, rows := fmt.Sprintf("offset %d", run.From), terminal.Count(int(run.Rows), "row")
		if run.To > run.From {
			offsets, rows = fmt.Sprintf("offsets %d to %d", run.From, run.To), rows+" each"
		}
		switch run.Fault {
		case Unreadable:
			p.line("    missing: %s, which the pipeline would refuse, with no dead letter", offsets)
		case Repeated:
			p.line("    perhaps doubled: %s, %s", offsets, rows)
		default:
			p.line("    %s: %s, %s instead of %d", run.Fault, offsets, rows, run.Due)
		}
	}
}
