package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Count writes a number with separators.
func Count(n int) string { return humanize.Comma(int64(n)) }

// Table aligns rows of cells, and leaves out the columns that only the header fills.
func Table(out io.Writer, header []string, rows [][]string) error {
	used := make([]bool, len(header))
	for _, row := range rows {
		for i, cell := range row {
			used[i] = used[i] || cell != missing
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		var cells []string
		for i, cell := range row {
			if used[i] {
				cells = append(cells, cell)
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

const missing = "-"

func figure(format string, value float64) string {
	if value == 0 {
		return missing
	}
	return fmt.Sprintf(format, value)
}

func whole(value float64) string {
	if value == 0 {
		return missing
	}
	return Count(int(value))
}

func size(bytes uint64) string {
	if bytes == 0 {
		return missing
	}
	return fmt.Sprintf("%d MiB", (bytes+1<<20-1)>>20)
}

func (h Heat) title() string {
	title := h.Workload + " as " + h.Format
	if h.Mode != Drain {
		title += ", " + h.Mode
	}
	if h.Sink {
		title += " (counting sink)"
	}
	return title
}

func (h Heat) setting() string {
	text := fmt.Sprintf("%s records of %d bytes", Count(h.Records), h.RecordBytes)
	if h.Distinct != h.Records {
		text += fmt.Sprintf(" (%s repeated)", Count(h.Distinct))
	}
	if h.Pipelines > 1 {
		text += fmt.Sprintf(", %d topics and tables, each with", h.Pipelines)
	} else {
		text += ","
	}
	text += fmt.Sprintf(" %d partitions, %d shards", h.Partitions, h.Shards)
	if h.Replicas > 1 {
		text += fmt.Sprintf(" of %d replicas", h.Replicas)
	}
	text += ", key " + h.Key
	if h.MemoryMiB > 0 {
		text += fmt.Sprintf(", chute's memory_limit %d MiB", h.MemoryMiB)
	}
	if h.Compression != "" {
		text += ", chute's compression " + h.Compression
	}
	return text
}

// Write prints the heat's table, and what follows from it.
func (h Heat) Write(out io.Writer) error {
	fmt.Fprintf(out, "\n%s: %s\n%s\n\n", h.title(), h.setting(), h.Servers)
	var rows [][]string
	for _, r := range h.Results {
		s, rate, spread := r.Summary, whole(r.Summary.Rate), missing
		if r.Error != "" {
			rate = "failed"
		}
		if len(r.Runs) > 1 {
			slowest, fastest := s.Rate, s.Rate
			for _, run := range r.Runs {
				slowest, fastest = min(slowest, run.Rate), max(fastest, run.Rate)
			}
			spread = fmt.Sprintf("%s to %s in %d", whole(slowest), whole(fastest), len(r.Runs))
		}
		rows = append(rows, []string{
			r.Contender, rate, spread, figure("%.2f µs", s.ClientCPU), figure("%.2f µs", s.ServerCPU), figure("%.2f µs", s.BrokerCPU),
			size(s.PeakMemory), whole(s.Parts), figure("%.3f", s.Allocations),
			figure("%.0f ms", s.P50*1e3), figure("%.0f ms", s.P99*1e3), figure("%.0f ms", s.Resolution*1e3),
		})
	}
	header := []string{"", "rows/s", "range of runs", "CPU a row", "ClickHouse's", "broker's", "peak memory", "parts", "allocs a row", "p50", "p99", "timed to"}
	if h.Mode != Drain {
		header[1] = "rows/s sent" // A contender that falls behind shows it in its latency.
	}
	if err := Table(out, header, rows); err != nil {
		return err
	}
	fmt.Fprintln(out)
	for _, own := range h.chutes() {
		h.writeFindings(out, own)
	}
	return nil
}

func (h Heat) writeFindings(out io.Writer, own Result) {
	for _, t := range own.Summary.Trends {
		fmt.Fprintf(out, "%s's %s: %.0f in the first third, %.0f in the last\n", own.Contender, t.Name, t.First, t.Last)
	}
	for _, c := range h.comparisons(own.Summary) {
		if c.ratio > 0 {
			fmt.Fprintf(out, "%s's %s: %.2fx\n", own.Contender, c.name, c.ratio)
		}
	}
}

// comparison is a ratio to another contender, with its goal on the reference workload.
type comparison struct {
	name  string
	ratio float64
	goal  limit
}

// comparisons start with the forwarder's. Only a drain has any.
func (h Heat) comparisons(own Run) []comparison {
	if h.Mode != Drain {
		return nil
	}
	return []comparison{
		{"rows/s against the forwarder", ratio(own.Rate, h.Of(Forwarder).Rate), atLeast(2)},
		{"rows/s against the Kafka engine", ratio(own.Rate, h.Of(KafkaEngine).Rate), atLeast(8)},
		{"CPU a row against fetching alone", ratio(own.ClientCPU, h.Of(FetchOnly).ClientCPU), atMost(2.2)},
	}
}

// WriteSummary prints one table of ratios if there are several heats, and the goals.
func WriteSummary(out io.Writer, heats []Heat) error {
	var rows [][]string
	for _, h := range heats {
		for _, own := range h.chutes() {
			if h.Mode != Drain {
				continue
			}
			s, other := own.Summary, h.Of(Forwarder)
			row := []string{h.title(), own.Contender, whole(s.Rate), whole(other.Rate)}
			for _, c := range h.comparisons(s) {
				row = append(row, figure("%.2fx", c.ratio))
			}
			rows = append(rows, append(row, figure("%.2fx", ratio(s.ClientCPU+s.ServerCPU, other.ClientCPU+other.ServerCPU))))
		}
	}
	if len(heats) > 1 && len(rows) > 1 {
		fmt.Fprintln(out)
		header := []string{"workload", "", "rows/s", "forwarder's", "ratio", "to Kafka engine", "CPU to fetching", "CPU with ClickHouse's, to forwarder's"}
		if err := Table(out, header, rows); err != nil {
			return err
		}
	}
	rows = nil
	for _, g := range Goals(heats) {
		rows = append(rows, []string{g.Contender, g.Name, g.On, g.Figure, g.Goal, map[bool]string{true: "met", false: "NOT MET"}[g.Met]})
	}
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintln(out)
	return Table(out, []string{"", "what", "on", "figure", "goal", ""}, rows)
}

// WriteJSON writes every run, and the goals.
func WriteJSON(out io.Writer, heats []Heat) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]any{"heats": heats, "goals": Goals(heats)})
}
