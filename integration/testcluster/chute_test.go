package testcluster

import "testing"

func TestMetricSumsMatchingSamples(t *testing.T) {
	const page = `# HELP rows Rows written.
rows{pipeline="a b",shard="1"} 1e+06
rows{pipeline="c",shard="2"} 2
rows{pipeline="c",subshard="1"} 4
rows_refused 8
`
	for _, c := range []struct {
		name   string
		labels []string
		want   float64
	}{
		{"rows", nil, 1000006},
		{"rows", []string{`shard="1"`}, 1000000},
		{"rows", []string{`pipeline="c"`, `shard="2"`}, 2},
		{"rows_refused", nil, 8},
		{"row", nil, 0},
	} {
		got, err := SumSamples(page, c.name, c.labels)
		Check(t, err)
		equal(t, c.name, got, c.want)
	}
}
