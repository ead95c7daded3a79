package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/internal/terminal"
)

// statusPrinter passes all text from the instance through terminal.Safe.
type statusPrinter struct {
	strings.Builder
	painter terminal.Painter
}

func statusText(status daemon.Status, painter terminal.Painter) string {
	out := &statusPrinter{painter: painter}
	facts := []string{"chute " + status.Version, status.Datacenter}
	if !status.StartedAt.IsZero() {
		facts = append(facts, "started "+humanize.Time(status.StartedAt))
	}
	if status.MemoryUsed > 0 {
		facts = append(facts, humanize.IBytes(uint64(status.MemoryUsed))+" of "+humanize.IBytes(uint64(status.MemoryLimit)))
	}
	if status.Draining {
		facts = append(facts, "draining")
	}
	fmt.Fprintf(out, "%s\n\n", terminal.Safe(strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", ")))

	rows := [][]string{{"PIPELINE", "STATE", "LAG", "OLDEST", "RECORDS/S", "WRITING", "TABLE"}}
	for _, p := range status.Pipelines {
		lag, oldest := "?", "?"
		if !p.LagMeasuredAt.IsZero() {
			lag, oldest = humanize.Comma(p.Lag), time.Duration(p.LagSeconds*float64(time.Second)).Round(time.Second).String()
		}
		rows = append(rows, []string{p.Name, p.State, lag, oldest, humanize.Comma(int64(p.Rate + 0.5)), fmt.Sprintf("%.0f%%", p.Writing*100), p.Table})
	}
	out.table(rows)
	if status.ReloadError != "" {
		out.note(terminal.Yellow, "The configuration file was rejected; the old one stays in force.", status.ReloadError)
	}
	for _, p := range status.Pipelines {
		out.pipeline(p, len(status.Pipelines) == 1)
	}
	return out.String()
}

// pipeline lists the shards that have a fault, or all of them.
func (out *statusPrinter) pipeline(p daemon.PipelineStatus, allShards bool) {
	if p.Error != "" {
		out.note(terminal.Red, p.Name+": The pipeline has stopped. Mend the cause, and reload.", p.Error)
	}
	for _, holdup := range p.Holdups {
		out.note(terminal.Red, p.Name+": "+holdup.Summary, holdup.Detail)
	}
	if p.Notice != "" {
		out.note(terminal.Yellow, p.Name+": The cluster differs from what the pipeline goes by.", p.Notice)
	}
	rows := [][]string{{"PIPELINE", "SHARD", "COPIES", "REPLICA", "ROLE", "DATACENTER", "STATE"}}
	for _, s := range p.Shards {
		faulty := s.Waiting != "" || s.Degraded != "" || slices.ContainsFunc(s.Replicas, func(r deliver.ReplicaStatus) bool { return !r.Healthy })
		if !allShards && !faulty {
			continue
		}
		shard := []string{p.Name, fmt.Sprint(s.Shard), copiesText(s)}
		for _, r := range s.Replicas {
			rows = append(rows, slices.Concat(shard, []string{r.Address, string(r.Role), cmp.Or(r.Datacenter, "-"), replicaState(s, r)}))
			shard = make([]string, len(shard))
		}
	}
	if len(rows) > 1 {
		out.WriteString("\n")
		out.table(rows)
	}
}

func copiesText(s deliver.Status) string {
	switch {
	case s.Degraded != "":
		return "1 of 2"
	case s.Copies == 0:
		return "-"
	default:
		return fmt.Sprint(s.Copies)
	}
}

func replicaState(s deliver.Status, r deliver.ReplicaStatus) string {
	switch {
	case !r.Healthy:
		return "down: " + r.Fault
	case !r.Writer:
		return "standby"
	case s.Fallback:
		return "writer, as a fallback"
	default:
		return "writer"
	}
}

func (out *statusPrinter) table(rows [][]string) {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = terminal.Safe(row[i])
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a strings.Builder takes everything
}

func (out *statusPrinter) note(style terminal.Style, summary, detail string) {
	fmt.Fprintf(out, "\n%s\n", out.painter.Paint(style, terminal.Safe(summary)))
	for line := range strings.SplitSeq(detail, "\n") {
		fmt.Fprintf(out, "  %s\n", terminal.Safe(line))
	}
}
