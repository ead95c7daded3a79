package report

import (
	"fmt"
	"html"
	"io"
	"strings"
)

// The chart has a background of its own, as a page's theme may differ from the
// system's, which is all that an image can see.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>chute against the alternatives</title>
<style>
.page{fill:#fff;stroke:#d0d7de} text{fill:#1f2328} .note{fill:#59636e;font-size:12px} .title{font-weight:600}
.own{fill:#0969da} .other{fill:#8c959f} .server{fill:#d4890a} .mark{stroke:#1f2328;stroke-dasharray:3 3}
@media (prefers-color-scheme:dark){.page{fill:#0d1117;stroke:#3d444d} text{fill:#f0f6fc} .note{fill:#9198a1} .own{fill:#4493f8} .other{fill:#6e7681} .mark{stroke:#f0f6fc}}
</style>
<rect class="page" x="0.5" y="0.5" width="%[3]d" height="%[4]d" rx="6"/>
`

const (
	chartWidth = 900
	margin     = 20
	leftPanel  = 150
	rightPanel = 530
	barLength  = 230
	rowHeight  = 24
)

type chart struct {
	strings.Builder
	y int
}

// WriteChart draws the heats as one SVG image that needs no other file. Drains with a ratio
// to the forwarder, or into a counting sink, get one bar each; the first with a ratio and all
// others are drawn in full.
func WriteChart(out io.Writer, heats []Heat) error {
	c := &chart{y: 6}
	var compared, sunk, others []Heat
	for _, h := range heats {
		switch drained := h.Mode == Drain && len(h.chutes()) > 0; {
		case drained && h.Sink:
			sunk = append(sunk, h)
		case drained && h.Of(Forwarder).Rate > 0:
			compared = append(compared, h)
		default:
			others = append(others, h)
		}
	}
	if len(compared) > 0 {
		c.heat(compared[0])
	}
	if len(compared) > 1 {
		c.list("Rows a second against the forwarder, which is the dashed line", compared, 1, func(h Heat, own Result) (float64, string) {
			times := own.Summary.Rate / h.Of(Forwarder).Rate
			return times, fmt.Sprintf("%.2fx, %s at %s/s", times, own.Contender, whole(own.Summary.Rate))
		})
	}
	if len(sunk) > 0 {
		c.list("CPU a row, by shards and partitions", sunk, 0, func(_ Heat, own Result) (float64, string) {
			return own.Summary.ClientCPU, fmt.Sprintf("%.2f µs, %s", own.Summary.ClientCPU, own.Contender)
		})
	}
	for _, h := range others {
		c.heat(h)
	}
	height := c.y + 10
	_, err := fmt.Fprintf(out, chartHead+"%[5]s</svg>\n", chartWidth, height, chartWidth-1, height-1, c.String())
	return err
}

func (c *chart) text(x float64, class, text string) {
	fmt.Fprintf(c, "<text x=\"%.1f\" y=\"%d\" class=%q>%s</text>\n", x, c.y, class, html.EscapeString(text))
}

// bar returns where it ends.
func (c *chart) bar(x, length float64, class string) float64 {
	fmt.Fprintf(c, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"16\" class=%q/>\n", x, c.y-13, length, class)
	return x + length
}

func (c *chart) line(advance int, class, text string) {
	c.y += advance
	c.text(margin, class, text)
}

func (c *chart) heat(h Heat) {
	c.line(rowHeight, "title", h.title())
	c.line(18, "note", h.setting())
	c.line(16, "note", h.Servers)
	c.y += rowHeight
	heading, main := "Rows a second", func(s Run) (float64, string) { return s.Rate, whole(s.Rate) }
	if h.Mode != Drain {
		heading, main = "Produce to visible, p99", func(s Run) (float64, string) {
			return s.P99, figure("%.0f ms", s.P99*1e3) + " at " + whole(s.Rate) + "/s"
		}
	}
	c.text(leftPanel, "note", heading)
	c.text(rightPanel, "note", "CPU a row, µs: the contender's own +")
	c.text(c.bar(rightPanel+240, 10, "server")+5, "note", "ClickHouse's")
	var longest, dearest float64
	for _, r := range h.Results {
		value, _ := main(r.Summary)
		longest, dearest = max(longest, value), max(dearest, r.Summary.ClientCPU+r.Summary.ServerCPU)
	}
	for _, r := range h.Results {
		c.line(rowHeight, "", r.Contender)
		if r.Error != "" {
			c.text(leftPanel, "", "failed")
			continue
		}
		s, class := r.Summary, "other"
		if r.Kind == Chute {
			class = "own"
		}
		value, label := main(s)
		if r.Kind == FetchOnly {
			label += " (stores none)"
		}
		c.text(c.bar(leftPanel, ratio(value, longest)*(barLength-30), class)+6, "", label)
		end := c.bar(rightPanel, ratio(s.ClientCPU, dearest)*barLength, class)
		costs := strings.Trim(figure("%.2f", s.ClientCPU)+" + "+figure("%.2f", s.ServerCPU), missing+" +")
		c.text(c.bar(end, ratio(s.ServerCPU, dearest)*barLength, "server")+6, "", costs)
	}
	c.y += 12
}

// list draws a bar for each chute of each heat, on one scale, and a line at mark unless that is zero.
func (c *chart) list(title string, heats []Heat, mark float64, measure func(Heat, Result) (value float64, label string)) {
	const start, length = 300.0, 360
	c.line(rowHeight, "title", title)
	highest, top := mark, c.y+8
	for _, h := range heats {
		for _, own := range h.chutes() {
			value, _ := measure(h, own)
			highest = max(highest, value)
		}
	}
	for _, h := range heats {
		for _, own := range h.chutes() {
			value, label := measure(h, own)
			c.line(rowHeight, "", h.title())
			c.bar(start, ratio(value, highest)*length, "own")
			c.text(start+ratio(max(value, mark), highest)*length+6, "", label)
		}
	}
	if mark > 0 {
		fmt.Fprintf(c, "<path d=\"M%.1f %dV%d\" class=\"mark\"/>\n", start+mark/highest*length, top, c.y+8)
	}
	c.y += 12
}
