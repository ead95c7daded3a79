package lab

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/lab/report"
	"github.com/chute-ingest/chute/integration/lab/servers"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// engineFormat is empty for Avro, which the engine reads only in containers or
// with a registry, and for Protobuf, whose schema must be a file on the server.
func engineFormat(format string) string {
	return map[string]string{dataset.JSON: "JSONEachRow", dataset.CSV: "CSV", dataset.TSV: "TabSeparated"}[format]
}

// engine is ClickHouse's Kafka engine: for each pipeline a Kafka table, and a view
// from it into the Distributed table. It has no process of its own.
type engine struct {
	testbed *testbed
	node    *servers.Node
	drops   []string
}

func startEngine(ctx context.Context, s *testbed, mode string) (program, error) {
	e := &engine{testbed: s, node: s.servers.Shards[0][0]}
	settings := engineSettings(s, mode)
	columns, values := engineColumns(s.data)
	var tables, views []string
	for i, topic := range s.topics {
		queue, view := fmt.Sprintf("%s.queue_%d", s.servers.Scratch, i), fmt.Sprintf("%s.view_%d", s.servers.Scratch, i)
		tables = append(tables, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = Kafka(%s, '%s', '%s', '%s') SETTINGS %s", queue, columns,
			servers.Literal(strings.Join(s.servers.Brokers, ",")), topic.Name, s.newGroup(), engineFormat(s.format), settings))
		views = append(views, fmt.Sprintf("CREATE MATERIALIZED VIEW %s TO %s AS SELECT %s FROM %s", view, s.table(i), values, queue))
		e.drops = append(e.drops, "DROP TABLE IF EXISTS "+queue+" SYNC")
	}
	return e, e.node.Exec(ctx, append(tables, views...)...)
}

// engineSettings keeps every core busy with full blocks, and switches off what
// the forwarder does in parsing. A Kafka table holds no settings for the INSERT,
// quorum among them: those come from the server's default profile.
func engineSettings(s *testbed, mode string) string {
	settings := []string{
		fmt.Sprint("kafka_num_consumers = ", max(min(s.servers.Cores/len(s.topics), s.workload.partitions), 1)),
		"kafka_thread_per_consumer = 1", "kafka_consumer_reschedule_ms = 10",
		// Ten empty polls end a block, so the last one waits as long as chute's.
		fmt.Sprint("kafka_poll_timeout_ms = ", maxWait.Milliseconds()/10),
		"date_time_input_format = 'basic'", "input_format_null_as_default = 0", "input_format_defaults_for_omitted_fields = 0",
		"input_format_csv_detect_header = 0", "input_format_tsv_detect_header = 0", "input_format_csv_trim_whitespaces = 0",
	}
	if mode != report.Drain {
		settings = append(settings, fmt.Sprint("kafka_flush_interval_ms = ", maxWait.Milliseconds()))
	}
	return strings.Join(settings, ", ")
}

// engineColumns moves defaults into the view, as a Kafka table may have none.
func engineColumns(data dataset.Dataset) (columns, values string) {
	var declared, selected []string
	for _, c := range data.Columns {
		value := c.Name
		if c.Default != "" {
			if plain, ok := strings.CutPrefix(c.Type, "LowCardinality("); ok {
				c.Type = strings.TrimSuffix(plain, ")")
			}
			c.Type, value = "Nullable("+c.Type+")", fmt.Sprintf("ifNull(%s, %s) AS %[1]s", c.Name, c.Default)
		}
		declared, selected = append(declared, c.Name+" "+c.Type), append(selected, value)
	}
	return strings.Join(declared, ", "), strings.Join(selected, ", ")
}

func (*engine) Running() bool { return true }

func (*engine) Usage() (testcluster.Usage, error) { return testcluster.Usage{}, nil }

func (e *engine) Log() string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	log, err := e.node.Query(ctx, "SELECT DISTINCT arrayJoin(exceptions.text) FROM system.kafka_consumers WHERE database = "+servers.Literal(e.testbed.servers.Scratch))
	if err != nil {
		return err.Error()
	}
	return log
}

func (e *engine) Terminate(ctx context.Context) (int, error) { return 0, e.node.Exec(ctx, e.drops...) }

// Close leaves the tables of a failed run to go with the database.
func (*engine) Close() {}
