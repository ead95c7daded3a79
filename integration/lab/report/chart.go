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
.own{fill:#0969da} .other{fill:#8c959f} .server{fill:#d4890a}
@media (prefers-color-scheme:dark){.page{fill:#0d1117;stroke:#3d444d} text{fill:#f0f6fc} .note{fill:#9198a1} .own{fill:#4493f8} .other{fill:#6e7681}}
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

// WriteChart draws the heats as one SVG image that needs no other file. Drains
// with a ratio to the forwarder get one bar each; the first and all others are drawn in full.
func WriteChart(out io.Writer, heats []Heat) error {
	c := &chart{y: 6}
	var ratios []Heat
	for i, h := range heats {
		compared := h.Mode == Drain && h.Of(Forwarder).Rate > 0 && len(h.chutes()) > 0
		if compared {
			ratios = append(ratios, h)
		}
		if i == 0 || !compared {
			c.heat(h)
		}
	}
	c.ratios(ratios)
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

func (c *chart) ratios(heats []Heat) {
	const start, length = 260.0, 420
	if len(heats) < 2 {
		return
	}
	c.line(rowHeight, "title", "Rows a second against the forwarder")
	highest := 1.0
	for _, h := range heats {
		for _, own := range h.chutes() {
			highest = max(highest, own.Summary.Rate/h.Of(Forwarder).Rate)
		}
	}
	c.line(rowHeight, "", "the forwarder")
	c.text(c.bar(start, length/highest, "other")+6, "", "1x")
	for _, h := range heats {
		for _, own := range h.chutes() {
			times := own.Summary.Rate / h.Of(Forwarder).Rate
			c.line(rowHeight, "", h.title())
			c.text(c.bar(start, times*length/highest, "own")+6, "", fmt.Sprintf("%.2fx, %s at %s/s", times, own.Contender, whole(own.Summary.Rate)))
		}
	}
	c.y += 12
}
