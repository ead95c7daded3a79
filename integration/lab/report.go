package lab

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// result is all of one contender's runs. One wrong run voids the others.
type result struct {
	name string
	runs []measurement
	err  error
}

// figures are medians over a result's runs, but for the extremes that say so.
type figures struct {
	rate, slowest, fastest float64 // rows a second
	clientCPU, serverCPU   float64 // microseconds a row
	highestRSS             uint64
}

func summarize(rows int, runs []measurement) figures {
	var f figures
	var rates, client, server []float64
	for _, m := range runs {
		rates = append(rates, float64(rows)/m.elapsed.Seconds())
		client = append(client, float64(m.client.CPU.Microseconds())/float64(rows))
		server = append(server, float64(m.serverCPU.Microseconds())/float64(rows))
		f.highestRSS = max(f.highestRSS, m.client.PeakRSS)
	}
	f.rate, f.slowest, f.fastest = median(rates), slices.Min(rates), slices.Max(rates)
	f.clientCPU, f.serverCPU = median(client), median(server)
	return f
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func report(out io.Writer, rows int, results []result) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\tmedian rows/s\tslowest to fastest\tCPU a row: own + ClickHouse\tpeak memory")
	correct := map[string]figures{}
	for _, r := range results {
		if r.err != nil {
			fmt.Fprintf(table, "%s\tfailed\t\t\t\n", r.name)
			continue
		}
		f := summarize(rows, r.runs)
		correct[r.name] = f
		fmt.Fprintf(table, "%s\t%s\t%s to %s\t%.2f + %.2f µs\t%s\n", r.name, count(int(f.rate)),
			count(int(f.slowest)), count(int(f.fastest)), f.clientCPU, f.serverCPU, humanize.IBytes(f.highestRSS))
	}
	if err := table.Flush(); err != nil {
		return err
	}

	own, ok := correct[chuteName]
	if !ok {
		return nil
	}
	fmt.Fprintln(out)
	if other, ok := correct[forwarderName]; ok {
		fmt.Fprintf(out, "chute's rows/s against the forwarder: %.2fx\n", own.rate/other.rate)
	}
	// A very short run may use less CPU than the kernel's clock can show.
	if other := correct[fetchName]; other.clientCPU > 0 {
		fmt.Fprintf(out, "chute's CPU a row against fetching alone: %.2fx\n", own.clientCPU/other.clientCPU)
	}
	return nil
}

// heat is the contenders' results on one workload in one format.
type heat struct {
	workload, format string
	rows             int
	results          []result
}

// figures are zero for a contender that failed or did not run.
func (h heat) figures(name string) figures {
	for _, r := range h.results {
		if r.name == name && r.err == nil {
			return summarize(h.rows, r.runs)
		}
	}
	return figures{}
}

func reportRatios(out io.Writer, heats []heat) error {
	rate := func(f figures) string {
		if f.rate == 0 {
			return "-"
		}
		return count(int(f.rate))
	}
	ratio := func(a, b float64) string {
		if a == 0 || b == 0 {
			return "-"
		}
		return fmt.Sprintf("%.2fx", a/b)
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nworkload\tformat\tchute rows/s\tforwarder rows/s\tratio\tCPU with ClickHouse's, to the forwarder's\town CPU, to fetching alone")
	for _, h := range heats {
		own, other := h.figures(chuteName), h.figures(forwarderName)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", h.workload, h.format, rate(own), rate(other), ratio(own.rate, other.rate),
			ratio(own.clientCPU+own.serverCPU, other.clientCPU+other.serverCPU), ratio(own.clientCPU, h.figures(fetchName).clientCPU))
	}
	return table.Flush()
}

func count(n int) string { return humanize.Comma(int64(n)) }
