package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	// With valuesPerShard equal values, chance alone puts a shard about a fifth off its due.
	valuesPerShard = 20
	// mostRows leaves room for stray values.
	mostRows = 0.95
	// A hot value alone is hotPart of what its shard is due.
	hotPart = 0.1
	// A hot value also has hotFactor times the rows of an average one.
	hotFactor = 3
	// An overloaded shard has unevenFactor times its due.
	unevenFactor = 1.2
	// fewRows is the size below which the lack of a finding says little.
	fewRows        = 2000
	shownHotValues = 5
)

// keySample is the rows of a sample by shard, by value of the key, and by what the key reads.
type keySample struct {
	weights       []uint32
	format        func(uint64) string
	clock, random bool

	all     tally
	shards  []tally
	values  map[uint64]*keyValue
	sources map[string]*tally
}

type keyValue struct {
	tally
	shard int
	// source is what the key read, if that was the same for all rows.
	source string
}

func newKeySample(weights []uint32, format func(uint64) string) keySample {
	return keySample{weights: weights, format: format, shards: make([]tally, len(weights)), values: map[uint64]*keyValue{}, sources: map[string]*tally{}}
}

// add counts a row. Runs must come in order.
func (s *keySample) add(run int, key uint64, shard int, source string) {
	if s.values[key] == nil {
		s.values[key] = &keyValue{shard: shard, source: source}
	}
	if s.values[key].source != source {
		s.values[key].source = ""
	}
	if s.sources[source] == nil {
		s.sources[source] = &tally{}
	}
	for _, t := range []*tally{&s.all, &s.shards[shard], &s.values[key].tally, s.sources[source]} {
		t.add(run)
	}
}

func (s *keySample) due(shard int) float64 {
	var total float64
	for _, weight := range s.weights {
		total += float64(weight)
	}
	return float64(s.weights[shard]) / total
}

// judge advises on the key, and describes it in sample. times names what the key
// reads, if all of that is time.
func (s *keySample) judge(sample *Sample, times []string) (findings []Finding) {
	advise := func(subject Subject, details []string, format string, args ...any) {
		findings = append(findings, Finding{Level: Advice, Subject: subject, Message: fmt.Sprintf(format, args...), Details: details})
	}
	s.describe(sample)
	if len(times) > 0 {
		advise(timeOnlySubject, nil, "the key is made of time only (%s): the rows of one moment all go to one shard, so the shards take the load in turns, "+
			"and no user's or tenant's rows stay together. Hash a column that queries join or filter on", strings.Join(times, ", "))
		return findings
	}
	if s.all.rows == 0 {
		return []Finding{{Level: Skipped, Subject: keySubject, Message: "there is no sampled row to judge the key by"}}
	}
	overloaded := s.overloadedShards()
	// A key may rightly fold many values into a few, as user_id % 4 does over four shards.
	if common, few := fewValues(s, s.values); few && (len(overloaded) > 0 || s.readsFewValues()) {
		advise(lowCardinalitySubject, nil, "nearly all rows have one of %s of the key, and %s need hundreds to be even. "+
			"Hash a column with more values, or add one to the key", count(common, "value"), count(len(s.weights), "shard"))
	}
	if sample.HotValues = s.hotValues(); len(sample.HotValues) > 0 {
		var details []string
		for _, hot := range sample.HotValues[:min(len(sample.HotValues), shownHotValues)] {
			details = append(details, fmt.Sprintf("%s of the rows, on shard %d: %s", percent(hot.Share), hot.Shard, hot.Value))
		}
		advise(hotValuesSubject, details, "the key has %s, and more shards cannot split one. Add a second column to the key, or give such rows rand()", count(len(sample.HotValues), "hot value"))
	}
	if len(findings) == 0 && len(overloaded) > 0 {
		advise(unevenSubject, nil, "shards %v get over %v times what their weights are due: if the key is a plain number, hash it", overloaded, unevenFactor)
	}
	switch {
	case len(findings) > 0:
		return findings
	case s.all.rows < fewRows:
		return []Finding{{Level: OK, Subject: keySubject, Message: "no finding, but a sample of " + count(s.all.rows, "row") + " can show only a gross fault"}}
	default:
		return []Finding{{Level: OK, Subject: keySubject, Message: count(len(s.values), "value") + " in the sample, none hot, and no shard overloaded"}}
	}
}

func (s *keySample) describe(sample *Sample) {
	if s.all.rows == 0 {
		return
	}
	sample.KeyValues = len(s.values)
	for i, shard := range s.shards {
		sample.Shards = append(sample.Shards, ShardSample{Shard: i + 1, Weight: s.weights[i], Rows: shard.rows, Share: shard.shareOf(&s.all), Due: s.due(i)})
	}
}

func (s *keySample) overloadedShards() (numbers []int) {
	for i := range s.shards {
		// Beside a heavy shard, it shows in what the others lack.
		limit := min(unevenFactor*s.due(i), 1-(1-s.due(i))/unevenFactor)
		if s.shards[i].exceeds(limit, &s.all, float64(len(s.shards))) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

func (s *keySample) readsFewValues() bool {
	_, few := fewValues(s, s.sources)
	return few && !s.random
}

// fewValues counts the values that recur in several runs. They are few only if they
// hold nearly all rows: else more would turn up in a larger sample.
func fewValues[K comparable, T interface{ counts() *tally }](s *keySample, values map[K]T) (recurring int, few bool) {
	rows := 0
	for _, value := range values {
		if t := value.counts(); len(t.runs) >= leastRuns {
			recurring, rows = recurring+1, rows+t.rows
		}
	}
	return recurring, recurring < valuesPerShard*len(s.weights) && float64(rows) >= mostRows*float64(s.all.rows)
}

func (t *tally) counts() *tally { return t }

// hotValues returns the hottest first.
func (s *keySample) hotValues() (hot []HotValue) {
	dues := make([]float64, len(s.weights))
	for i := range dues {
		dues[i] = s.due(i)
	}
	for key, value := range s.values {
		limit := max(hotPart*dues[value.shard], hotFactor/float64(len(s.values)))
		if value.exceeds(limit, &s.all, 1/limit) {
			hot = append(hot, HotValue{Value: cmp.Or(value.source, "key = "+s.format(key)), Share: value.shareOf(&s.all), Shard: value.shard + 1})
		}
	}
	slices.SortFunc(hot, func(a, b HotValue) int { return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Value, b.Value)) })
	return hot
}
