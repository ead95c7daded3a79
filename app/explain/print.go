package explain

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/chute-ingest/chute/internal/terminal"
)

// widestType is how far a long type may push the values of other columns.
const widestType = 32

// printer writes outcomes, for people or as one JSON object a line.
type printer struct {
	out   *bufio.Writer
	json  *json.Encoder
	paint terminal.Painter
	key   string
	// labels start the line of each column, and are the same in every row.
	labels []string
	line   []byte

	records, rows, refused int
}

func newPrinter(w io.Writer, asJSON bool, key string) *printer {
	p := &printer{out: bufio.NewWriterSize(w, 64<<10), paint: terminal.PainterFor(w), key: terminal.Safe(key)}
	if asJSON {
		p.json = json.NewEncoder(p.out)
		p.json.SetEscapeHTML(false)
	}
	return p
}

// summarize ends a text for people with the totals.
func (p *printer) summarize() {
	if p.json == nil {
		fmt.Fprintf(p.out, "%s: %s, %d refused. Nothing was written.\n", terminal.Count(p.records, "record"), terminal.Count(p.rows, "row"), p.refused)
	}
}

// print leaves a failed write of text to the next flush.
func (p *printer) print(o Outcome) error {
	p.records++
	if p.json != nil {
		o.spellValues()
		return p.json.Encode(o)
	}
	origin := fmt.Sprint("line ", o.Line)
	if o.Line == 0 {
		origin = fmt.Sprintf("%s/%d offset %d", o.Topic, *o.Partition, *o.Offset)
	}
	switch {
	case o.Refusal != nil:
		p.refused++
		p.printRefusal(origin, o.Refusal)
	case o.Tombstone:
		fmt.Fprintf(p.out, "%s: a tombstone, which is counted and skipped\n\n", p.paint.Paint(terminal.Bold, origin))
	case len(o.Rows) == 0:
		fmt.Fprintf(p.out, "%s: no rows\n\n", p.paint.Paint(terminal.Bold, origin))
	case len(o.Rows) == 1:
		p.printRow(origin, o.Rows[0])
	default:
		for i, row := range o.Rows {
			p.printRow(fmt.Sprintf("%s, row %d of %d", origin, i+1, len(o.Rows)), row)
		}
	}
	return nil
}

func (p *printer) printRefusal(origin string, r *Refusal) {
	fmt.Fprintf(p.out, "%s: %s\n", p.paint.Paint(terminal.Bold, origin), p.paint.Paint(terminal.Red, "refused"))
	for _, line := range [][2]string{{"column", r.Column}, {"reason", r.Cause}, {"value", r.Value}} {
		if line[1] != "" {
			fmt.Fprintf(p.out, "  %-6s  %s\n", line[0], terminal.Safe(line[1]))
		}
	}
	fmt.Fprintln(p.out)
}

func (p *printer) printRow(origin string, row Row) {
	places := make([]string, len(row.Shards))
	for i, place := range row.Shards {
		places[i] = fmt.Sprintf("shard %d on %s", place.Shard, strings.Join(place.Replicas, " and "))
	}
	if row.Filtered {
		places = []string{"dropped by the filter"}
	} else {
		p.rows++
	}
	fmt.Fprintf(p.out, "%s: %s\n", p.paint.Paint(terminal.Bold, origin), terminal.Safe(strings.Join(places, ", ")))
	if row.Key != "" {
		fmt.Fprintf(p.out, "  %s = %s\n", p.key, row.Key)
	}
	if p.labels == nil {
		p.labels = p.label(row.Columns)
	}
	for i, c := range row.Columns {
		p.line = c.appendDescription(p.line[:0])
		// Flush reports a failed write.
		_, _ = p.out.WriteString(p.labels[i])
		_, _ = p.out.WriteString(terminal.Safe(string(p.line)))
		_ = p.out.WriteByte('\n')
	}
	fmt.Fprintln(p.out)
}

// label aligns the names and types of the columns.
func (p *printer) label(cells []Cell) (labels []string) {
	var nameWidth, typeWidth int
	for _, c := range cells {
		nameWidth, typeWidth = max(nameWidth, utf8.RuneCountInString(c.Name)), max(typeWidth, min(len(c.Type), widestType))
	}
	for _, c := range cells {
		typeName := p.paint.Paint(terminal.Faint, fmt.Sprintf("%-*s", typeWidth, terminal.Safe(c.Type)))
		labels = append(labels, fmt.Sprintf("    %-*s  %s  ", nameWidth, terminal.Safe(c.Name), typeName))
	}
	return labels
}

func (c Cell) appendDescription(dst []byte) []byte {
	if c.ByServer {
		return append(append(dst, "takes its "...), c.Default...)
	}
	dst, note := c.values.appendLiteral(dst, c.row), c.Default
	if c.Ephemeral {
		note = cmp.Or(note, "EPHEMERAL") + ", not stored"
	}
	if note == "" {
		return dst
	}
	return append(dst, "  ("+note+")"...)
}
