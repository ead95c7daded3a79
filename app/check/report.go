package check

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/chute-ingest/chute/internal/terminal"
)

// Report is all that was found. Its JSON form is what scripts get.
type Report struct {
	// OK is false if anything would stop or stall `chute run`.
	OK        bool              `json:"ok"`
	Pipelines []*PipelineReport `json:"pipelines"`
	Joins     []Join            `json:"joins"`
}

// PipelineReport is what was found for one pipeline.
type PipelineReport struct {
	Name     string    `json:"name"`
	Topics   []string  `json:"topics"`
	Table    string    `json:"table"`
	Key      string    `json:"sharding_key,omitempty"`
	Findings []Finding `json:"findings"`
	Sample   *Sample   `json:"sample,omitempty"`
	Load     *Load     `json:"load,omitempty"`
}

// Level says how much a finding matters.
type Level string

// Only a Fault would stop or stall `chute run`.
const (
	OK      Level = "ok"
	Skipped Level = "skipped"
	Advice  Level = "advice"
	Fault   Level = "fault"
)

// Subject says what a finding is about.
type Subject string

const (
	securitySubject       Subject = "security"
	kafkaSubject          Subject = "kafka"
	aclsSubject           Subject = "acls"
	registrySubject       Subject = "registry"
	groupSubject          Subject = "group"
	deadLettersSubject    Subject = "dead_letters"
	replicasSubject       Subject = "replicas"
	grantsSubject         Subject = "grants"
	settingsSubject       Subject = "settings"
	tableSubject          Subject = "table"
	paritySubject         Subject = "key_parity"
	fsyncSubject          Subject = "fsync"
	viewsSubject          Subject = "views"
	partsSubject          Subject = "parts"
	windowSubject         Subject = "window"
	recordsSubject        Subject = "records"
	fieldsSubject         Subject = "fields"
	keySubject            Subject = "key"
	timeOnlySubject       Subject = "time_only"
	lowCardinalitySubject Subject = "low_cardinality"
	hotValuesSubject      Subject = "hot_values"
	unevenSubject         Subject = "uneven"
)

// rank puts a cause before what follows from it.
func (s Subject) rank() int {
	return slices.Index([]Subject{
		securitySubject, kafkaSubject, aclsSubject, groupSubject, deadLettersSubject, registrySubject,
		replicasSubject, grantsSubject, settingsSubject, tableSubject, paritySubject,
		fsyncSubject, viewsSubject, partsSubject, windowSubject, recordsSubject, fieldsSubject,
		keySubject, timeOnlySubject, lowCardinalitySubject, hotValuesSubject, unevenSubject,
	}, s)
}

// Finding is one result.
type Finding struct {
	Level   Level   `json:"level"`
	Subject Subject `json:"check"`
	Message string  `json:"message"`
	// Details are items of a list, and SQL is statements that cure the finding.
	Details []string `json:"details,omitempty"`
	SQL     []string `json:"sql,omitempty"`
}

// Sample is what became of the sampled records.
type Sample struct {
	Records    int           `json:"records"`
	Tombstones int           `json:"tombstones"`
	Filtered   int           `json:"filtered"`
	Rows       int           `json:"rows"`
	Refused    int           `json:"refused"`
	Refusals   []*Refusal    `json:"refusals,omitempty"`
	Shards     []ShardSample `json:"shards,omitempty"`
	KeyValues  int           `json:"key_values,omitempty"`
	HotValues  []HotValue    `json:"hot_values,omitempty"`
}

// Refusal counts the records refused for one reason, and says where the first is.
type Refusal struct {
	Column    string `json:"column,omitempty"`
	Reason    string `json:"reason"`
	Records   int    `json:"records"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// ShardSample is a shard's share of the sampled rows, and the share that its weight is due.
type ShardSample struct {
	Shard  int     `json:"shard"`
	Weight uint32  `json:"weight"`
	Rows   int     `json:"rows"`
	Share  float64 `json:"share"`
	Due    float64 `json:"due"`
}

// HotValue is a value of the key that overloads its shard.
type HotValue struct {
	Value string  `json:"value"`
	Share float64 `json:"share"`
	Shard int     `json:"shard"`
}

// Load is what one instance that reads all partitions would ask of a shard's table.
type Load struct {
	RecordsPerSecond   float64 `json:"records_per_second"`
	InsertsPerSecond   float64 `json:"inserts_per_second"`
	PartitionsPerBlock int     `json:"partitions_per_block"`
	PartsPerSecond     float64 `json:"parts_per_second"`
	// WindowSeconds is the shortest of the shards' deduplication windows.
	WindowSeconds float64 `json:"deduplication_window_seconds"`
}

func (r *PipelineReport) count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

func (c *checker) note(level Level, subject Subject, format string, args ...any) {
	c.add(Finding{Level: level, Subject: subject, Message: fmt.Sprintf(format, args...)})
}

// add keeps a finding, unless it has been made already.
func (c *checker) add(f Finding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.ContainsFunc(c.report.Findings, func(other Finding) bool { return other.Message == f.Message }) {
		c.report.Findings = append(c.report.Findings, f)
	}
}

func count(n int, noun string) string { return terminal.Count(n, noun) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// rounded keeps two significant digits.
func rounded(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', 1, 64), 64)
	return strconv.FormatFloat(x, 'f', -1, 64)
}
