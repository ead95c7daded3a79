package report

import (
	"encoding/xml"
	"io"
	"strings"
	"testing"
)

func result(kind string, runs ...Run) Result {
	r := Result{Contender: kind, Kind: kind}
	for _, run := range runs {
		r.Add(run)
	}
	return r
}

func heats() []Heat {
	failed := result(Chute, Run{Rate: 777})
	failed.Fail(io.EOF)
	forwarder := result(Forwarder, Run{Rate: 100, ClientCPU: 1, ServerCPU: 1}, Run{Rate: 250, ClientCPU: 1, ServerCPU: 1})
	own := result(Chute,
		Run{Rate: 100, ClientCPU: 9, ServerCPU: 1, PeakMemory: 100 << 20},
		Run{Rate: 1000, ClientCPU: 3, ServerCPU: 1, PeakMemory: 300 << 20},
		Run{Rate: 500, ClientCPU: 2, ServerCPU: 1, PeakMemory: 200 << 20})
	return []Heat{
		{Workload: Reference, Format: "json", Mode: Drain, Key: "a < b", MemoryMiB: 512, Compression: "lz4", Results: []Result{
			own, forwarder, result(KafkaEngine, Run{Rate: 100}), result(FetchOnly, Run{Rate: 2000, ClientCPU: 2}),
		}},
		{Workload: "wide", Format: "csv", Mode: Drain, Results: []Result{result(Chute, Run{Rate: 280, PeakMemory: 400 << 20}), forwarder}},
		{Workload: "wide", Format: "tsv", Mode: Drain, Results: []Result{failed, forwarder}},
		{Workload: SinkBaseline, Format: "json", Mode: Drain, Sink: true, Results: []Result{own}},
		{Workload: "sink-64x8", Format: "json", Mode: Drain, Sink: true, Results: []Result{result(Chute, Run{ClientCPU: 4.5})}},
		{Workload: Reference, Format: "json", Mode: Rate, Results: []Result{result(Chute, Run{P99: 0.45})}},
	}
}

func TestTablesQuoteMediansAndJudgeTheirRatios(t *testing.T) {
	var out strings.Builder
	if err := heats()[0].Write(&out); err != nil {
		t.Fatal(err)
	}
	if err := WriteSummary(&out, heats()); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"key a < b, chute's memory_limit 512 MiB, chute's compression lz4",
		"chute 500 100 to 1,000 in 3 3.00 µs 1.00 µs 300 MiB",
		"events as json chute 500 175 2.86x 5.00x 1.50x 2.00x",
		"forwarder events as json 2.86x 2.00x or more met",
		"Kafka engine events as json 5.00x 8.00x or more NOT MET",
		"fetching alone events as json 1.50x 2.20x or less met",
		"forwarder wide as csv 1.60x 1.50x or more met",
		"peak memory wide as csv 400 MiB 512 MiB or less met",
		"sink-64x8 as json (counting sink) 1.50x 1.30x or less NOT MET",
		"450 ms 600 ms or less met",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestAFailedContenderHasNoFigureAnywhere(t *testing.T) {
	var summary, data, chart strings.Builder
	for _, err := range []error{heats()[2].Write(&summary), WriteSummary(&summary, heats()), WriteJSON(&data, heats()), WriteChart(&chart, heats())} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if all := summary.String() + data.String() + chart.String(); strings.Contains(all, "777") || strings.Contains(all, "NaN") {
		t.Errorf("a void figure in:\n%s", all)
	}
	if err := xml.Unmarshal([]byte(chart.String()), new(struct{})); err != nil {
		t.Errorf("the chart is no XML: %v", err)
	}
}

func TestTheChartGivesASinkItsCPUAndNoRate(t *testing.T) {
	var chart strings.Builder
	if err := WriteChart(&chart, heats()[3:5]); err != nil {
		t.Fatal(err)
	}
	if got := chart.String(); strings.Contains(got, "Rows a second") || !strings.Contains(got, ">3.00 µs, chute<") || !strings.Contains(got, ">4.50 µs, chute<") {
		t.Errorf("got:\n%s", got)
	}
}

func TestOnlyLastingGrowthIsATrend(t *testing.T) {
	for _, c := range []struct {
		samples []float64
		grows   bool
	}{
		{[]float64{100, 100, 100, 110, 110, 110, 120, 120, 120}, true},
		{[]float64{20, 100, 100, 100, 300, 100, 100, 300, 100}, false}, // warm-up and peaks
		{[]float64{10, 12, 14}, false},                                 // within the slack
		{[]float64{1000, 1000, 1090}, false},
		{[]float64{100}, false},
	} {
		if got := NewTrend("heap", c.samples, 5); got.Grows != c.grows {
			t.Errorf("%v: %+v", c.samples, got)
		}
	}
}
