package check

import (
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/chute-ingest/chute/internal/terminal"
)

const (
	lineWidth = 100
	// A finding's text starts in this column.
	textColumn = 28
	barWidth   = 40
)

type printer struct {
	strings.Builder
	terminal.Painter
}

// Print writes the report for people.
func (r *Report) Print(w io.Writer) error {
	p := &printer{Painter: terminal.PainterFor(w)}
	var faults, advice int
	for _, pipeline := range r.Pipelines {
		faults, advice = faults+pipeline.count(Fault), advice+pipeline.count(Advice)
		p.heading(fmt.Sprintf("Pipeline %s: %s -> %s", pipeline.Name, strings.Join(pipeline.Topics, ", "), pipeline.Table))
		for _, f := range pipeline.Findings {
			p.finding(f)
		}
		if sample := pipeline.Sample; sample != nil && len(sample.Shards) > 0 {
			p.chart(sample.Shards)
		}
		p.WriteString("\n")
	}
	if len(r.Joins) > 0 {
		p.heading("Joins")
		for _, join := range r.Joins {
			p.join(join)
		}
		p.WriteString("\n")
	}
	verdict := p.Paint(terminal.Green, "Ready to run")
	if !r.OK {
		verdict = p.Paint(terminal.Red, "Not ready to run")
	}
	fmt.Fprintf(p, "%s: %s, %s of advice.\n", verdict, count(faults, "fault"), count(advice, "piece"))
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *printer) heading(text string) {
	fmt.Fprintf(p, "%s\n\n", p.Paint(terminal.Bold, terminal.Safe(text)))
}

func (p *printer) finding(f Finding) {
	label, style := string(f.Level), map[Level]terminal.Style{OK: terminal.Green, Skipped: terminal.Faint, Advice: terminal.Yellow, Fault: terminal.Red}[f.Level]
	if f.Level == Fault {
		label = strings.ToUpper(label)
	}
	fmt.Fprintf(p, "  %s  %-15s  ", p.Paint(style, fmt.Sprintf("%-7s", label)), strings.ReplaceAll(string(f.Subject), "_", " "))
	p.wrap(f.Message, textColumn)
	for _, detail := range f.Details {
		fmt.Fprintf(p, "%*s- ", textColumn, "")
		p.wrap(detail, textColumn+2)
	}
	for _, statement := range f.SQL {
		fmt.Fprintf(p, "%*s%s\n", textColumn+2, "", terminal.Safe(statement))
	}
}

// wrap writes text from the given column, where the line already stands.
func (p *printer) wrap(text string, column int) {
	at := column
	for word := range strings.SplitSeq(terminal.Safe(strings.ReplaceAll(text, "\n", "; ")), " ") {
		width := utf8.RuneCountInString(word)
		switch {
		case at == column:
		case at+1+width > lineWidth:
			fmt.Fprintf(p, "\n%*s", column, "")
			at = column
		default:
			p.WriteByte(' ')
			at++
		}
		p.WriteString(word)
		at += width
	}
	p.WriteByte('\n')
}

func (p *printer) chart(shards []ShardSample) {
	var widest float64
	for _, s := range shards {
		widest = max(widest, s.Share, s.Due)
	}
	cells := func(share float64) int { return int(math.Round(share / widest * barWidth)) }
	fmt.Fprintf(p, "\n  %5s  %6s  %9s  %6s  %6s  sampled rows; | marks what the weight is due\n", "shard", "weight", "rows", "share", "due")
	for _, s := range shards {
		filled, mark := cells(s.Share), cells(s.Due)
		bar := strings.Repeat("#", min(filled, mark)) + strings.Repeat(" ", max(mark-filled, 0)) + "|" + strings.Repeat("#", max(filled-mark, 0))
		fmt.Fprintf(p, "  %5d  %6d  %9s  %6s  %6s  %s\n", s.Shard, s.Weight, humanize.Comma(int64(s.Rows)), percent(s.Share), percent(s.Due), bar)
	}
}

func (p *printer) join(j Join) {
	const column = 11
	label := p.Paint(terminal.Yellow, "GLOBAL ")
	if j.Local {
		label = p.Paint(terminal.Green, "local  ")
	}
	fmt.Fprintf(p, "  %s  ", label)
	p.wrap(j.Left+" with "+j.Right, column)
	fmt.Fprintf(p, "%*s", column, "")
	p.wrap(j.Reason, column)
}
