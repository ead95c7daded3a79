package audit

import (
	"strings"
	"testing"
)

func TestOnlyATTLThatDeletesExcusesAbsentRows(t *testing.T) {
	const head = "MergeTree ORDER BY (a, b) "
	for definition, want := range map[string]bool{
		"SETTINGS index_granularity = 8192":                                            false,
		"SETTINGS storage_policy = 'a TTL b'":                                          false,
		"PARTITION BY `a TTL b`":                                                       false,
		"TTL day + toIntervalDay(1) SETTINGS a = 1, b = 2":                             true,
		"TTL addDays(toDate(at, 'UTC'), 1) TO VOLUME 'cold' SETTINGS a = 1, b = 2":     false,
		"TTL day RECOMPRESS CODEC(ZSTD(9)), day + toIntervalDay(1) TO DISK 'a\\', b'":  false,
		"TTL day TO VOLUME 'cold', day + toIntervalYear(1) WHERE kind = ' TO DISK a '": true,
	} {
		if got := deletesRows(head + definition); got != want {
			t.Errorf("%s: %t", definition, got)
		}
	}
}

func TestExamplesStayFewHoweverManyTheFaults(t *testing.T) {
	var p Partition
	for offset := range int64(100_000) {
		if offset%1000 < 500 {
			p.remember(Stretch{Fault: Missing, From: offset, To: offset, Due: 1}, 2)
		}
	}
	p.remember(Stretch{Fault: Doubled, From: 500, To: 500, Rows: 2, Due: 1}, 2)
	if len(p.Examples) != 3 || p.Examples[1] != (Stretch{Fault: Missing, From: 1000, To: 1499, Due: 1}) || p.Examples[2].Fault != Doubled {
		t.Errorf("%+v", p.Examples)
	}
}

func TestPrintCapsPartitionsAndEscapesNames(t *testing.T) {
	r := &Report{Table: "db.\x1b[2J"}
	for range mostPartitions + 3 {
		r.Partitions = append(r.Partitions, &Partition{Topic: "events", Counts: Counts{Missing: 1000}})
	}
	r.sumUp()
	var text strings.Builder
	if err := r.Print(&text); err != nil {
		t.Fatal(err)
	}
	got := text.String()
	if r.OK || strings.Contains(got, "\x1b") || strings.Count(got, "events/") != mostPartitions || !strings.Contains(got, "3 more partitions") || !strings.Contains(got, "23,000  missing") {
		t.Error(got)
	}
}

func TestWhatCouldNotBeCheckedIsNotCalledSound(t *testing.T) {
	counted := func(c Counts) *Report { return &Report{Partitions: []*Partition{{Counts: c}}} }
	for name, c := range map[string]struct {
		*Report
		sound bool
	}{
		"no row of the topic":    {counted(Counts{Earlier: 100}), false},
		"rows may have expired":  {counted(Counts{Stored: 9, Unknowable: 1}), false},
		"rows may be doubled":    {counted(Counts{Stored: 9, Repeated: 1}), false},
		"neither question":       {&Report{PlacementUnchecked: "random", RecordsUnchecked: "no columns"}, false},
		"placement alone":        {&Report{RecordsUnchecked: "no columns"}, true},
		"an idle topic":          {counted(Counts{}), true},
		"a writer that was late": {counted(Counts{Stored: 9, Pending: 1, Earlier: 100}), true},
	} {
		c.sumUp()
		var text strings.Builder
		if err := c.Print(&text); err != nil {
			t.Fatal(err)
		}
		if c.OK != c.sound || c.OK != (c.Inconclusive == "") || !c.sound && strings.Contains(text.String(), "Records: ok") {
			t.Errorf("%s: %+v\n%s", name, c.Report, text.String())
		}
	}
}
