// Package audit is `chute audit`: it asks each shard whether its rows belong there
// by the key, and compares the offsets that the table stores with Kafka's records.
// It only reads, and trusts nothing about who wrote the rows.
package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chute-ingest/chute/ingest/plan"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/topology/catalog"
)

// Pipeline says what is audited, and how to reach it.
type Pipeline struct {
	Name       string
	Target     *catalog.Target
	Connection chconn.Options
	Datacenter string
	Kafka      kafka.Options
	// Groups are asked in order how far a partition has been stored.
	Groups          []string
	DeadLetterTopic string
	// Plan decodes and filters records, and has no key. It is nil for the reason in NoPlan.
	Plan   *plan.Plan
	NoPlan error
	// Columns are those that the configuration maps; others are found by their names.
	Columns Columns
}

// Columns name where a row keeps its record's origin.
type Columns struct{ Topic, Partition, Offset string }

// Scope limits an audit.
type Scope struct {
	// Table, if set, is read on each shard in place of the local table.
	Table string
	// Where is an SQL condition on the rows.
	Where         string
	PlacementOnly bool
	// Topic and Partitions are all, if empty.
	Topic      string
	Partitions []int32
	// FromOffset and ToOffset are inclusive, and negative if not given.
	FromOffset, ToOffset int64
	Since                time.Time
	// Examples is the most to keep of each fault, for a shard or a partition.
	Examples int
	// MaxLookups is how many offsets may be looked up one by one.
	MaxLookups int64
}

func (s Scope) givesStart() bool { return s.FromOffset >= 0 || !s.Since.IsZero() }

// limitsRecords shows that the user expects an answer about records.
func (s Scope) limitsRecords() bool {
	return !s.PlacementOnly && (s.givesStart() || s.ToOffset >= 0 || s.Topic != "" || len(s.Partitions) > 0)
}

// auditor is one audit, for one goroutine.
type auditor struct {
	Pipeline
	scope  Scope
	report *Report
	table  *table
	nodes  []*node

	broker    *kafka.Client
	committed map[kafka.Partition]kafka.Committed
	// letters is nil until it is needed.
	letters map[letterLog][]int64
	lookups int64
}

// Run returns an error if a server could not be asked, and a report otherwise.
func Run(ctx context.Context, p Pipeline, scope Scope) (*Report, error) {
	name, err := chooseTable(p.Target, scope.Table)
	if err != nil {
		return nil, err
	}
	a := &auditor{Pipeline: p, scope: scope, report: &Report{
		Pipeline: p.Name, Table: name.String(), Key: p.Target.Key, Shards: []*Shard{}, Partitions: []*Partition{}, Notes: []string{},
	}}
	if err := a.chooseNodes(ctx, nil); err != nil {
		return nil, err
	}
	if a.table, err = describeTable(ctx, a.nodes[0], name); err != nil {
		return nil, err
	}
	if err := a.checkRecords(ctx); err != nil {
		return nil, err
	}
	if err := a.checkPlacement(ctx); err != nil {
		return nil, err
	}
	a.report.sumUp()
	return a.report, nil
}

func (a *auditor) note(format string, args ...any) {
	a.report.Notes = append(a.report.Notes, fmt.Sprintf(format, args...))
}

// uncheckable says why a question has no answer for this table. It is no fault.
type uncheckable struct{ error }

func cannot(format string, args ...any) error { return uncheckable{fmt.Errorf(format, args...)} }

// excuse moves the text of an uncheckable to reason, and returns any other error.
func excuse(err error, reason *string) error {
	if _, ok := errors.AsType[uncheckable](err); ok {
		*reason = err.Error()
		return nil
	}
	return err
}
