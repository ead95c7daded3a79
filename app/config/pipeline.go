package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/internal/clickhouse/pinned"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/internal/fieldpath"
)

var (
	pipelineName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,200}$`)
	settingName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)
)

// placed is a pipeline with the places of its keys.
type placed struct {
	Pipeline
	whole value
	given map[string]value
}

// at returns the key's value, or the whole pipeline if the key has its default.
func (p placed) at(key string) value {
	if v, ok := p.given[key]; ok {
		return v
	}
	return p.whole
}

func readPipelines(v value) []placed {
	var all []placed
	for _, item := range v.nonEmptyItems() {
		all = append(all, readPipeline(item))
	}
	checkPipelines(all)
	return all
}

func readPipeline(v value) placed {
	p := Pipeline{Format: FormatJSON, Delivery: ExactlyOnce, Batch: Batch{MaxWait: 5 * time.Second}}
	given := v.read(keys{
		"name":              func(v value) { p.Name = convert(v, parsePipelineName) },
		"topics":            func(v value) { p.Topics = convertList(v, parseKafkaName) },
		"table":             func(v value) { p.Table = convert(v, checkTable) },
		"group":             func(v value) { p.Group = v.text() },
		"initial_offset":    func(v value) { p.InitialOffset = readInitialOffset(v) },
		"format":            func(v value) { p.Format = v.oneOf(FormatJSON, FormatCSV, FormatTSV, FormatAvro, FormatProtobuf) },
		"csv":               func(v value) { p.CSV = readCSV(v) },
		"schema":            func(v value) { p.Schema = readSchema(v) },
		"filter":            func(v value) { p.Filter = v.text() },
		"topics_pattern":    func(v value) { p.TopicsPattern = convert(v, parseTopicsPattern) },
		"root":              func(v value) { p.Root = convert(v, checkPath) },
		"sharding_key":      func(v value) { p.ShardingKey = v.text() },
		"broadcast":         func(v value) { p.Broadcast = v.text() },
		"dead_letter_topic": func(v value) { p.DeadLetterTopic = convert(v, parseKafkaName) },
		"delivery":          func(v value) { p.Delivery = v.oneOf(ExactlyOnce, AtLeastOnce) },
		"min_copies":        func(v value) { p.MinCopies = convert(v, parseMinCopies) },
		"settings":          func(v value) { p.Settings = readSettings(v) },
		"columns":           func(v value) { p.Columns = readColumns(v) },
		"batch": func(v value) {
			v.read(keys{
				"max_wait":  func(v value) { p.Batch.MaxWait = v.duration() },
				"max_rows":  func(v value) { p.Batch.MaxRows = v.integer(1) },
				"max_bytes": func(v value) { p.Batch.MaxBytes = v.size(1) },
			})
		},
	}, "name", "topics|topics_pattern", "table")
	exclusive(given, "topics", "topics_pattern")
	exclusive(given, "sharding_key", "broadcast")
	if p.Name != "" && p.Group == "" {
		p.Group = "chute." + p.Name
	}
	if p.Name != "" && p.DeadLetterTopic == "" {
		p.DeadLetterTopic = "chute." + p.Name + ".dead-letters"
	}
	if p.Group != "" && p.InitialOffset.Group == p.Group {
		given["initial_offset"].fault("names the pipeline's own group, whose offsets it follows anyway: name the group to take over from, or set another `group`")
	}
	return placed{Pipeline: p, whole: v, given: given}
}

func readInitialOffset(v value) (o InitialOffset) {
	if v.node.Kind != yaml.MappingNode {
		return InitialOffset{Edge: v.oneOf(Earliest, Latest)}
	}
	faults := len(v.file.faults)
	given := v.read(keys{
		"group": func(v value) { o.Group = v.text() },
		"time":  func(v value) { o.Time = convert(v, ParseInstant) },
	})
	exclusive(given, "group", "time")
	if len(given) == 0 && len(v.file.faults) == faults {
		v.fault("needs group or time")
	}
	return o
}

// ParseInstant wants a zone, as instances in several data centres must agree.
func ParseInstant(text string) (time.Time, error) {
	text = strings.ToUpper(strings.Replace(text, " ", "T", 1))
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if instant, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			return instant.UTC(), nil
		}
	}
	return time.Time{}, errors.New("must be a time with its zone, such as 2026-03-02T08:00:00Z or 2026-03-02T09:00:00+01:00")
}

func parsePipelineName(text string) (string, error) {
	if !pipelineName.MatchString(text) {
		return "", errors.New("must be 1 to 200 letters, digits, dots, dashes or underscores, as it becomes part of a topic's name")
	}
	return text, nil
}

// parseTopicsPattern anchors the pattern, as Kafka's own consumers do.
func parseTopicsPattern(text string) (string, error) {
	if _, err := regexp.Compile(text); err != nil {
		return "", errors.New(`must be a regular expression, such as events\..*`)
	}
	return "^(?:" + text + ")$", nil
}

func checkTable(text string) (string, error) {
	_, err := chsql.ParseTable(text)
	return text, err
}

func checkPath(text string) (string, error) {
	if _, err := fieldpath.Split(text); err != nil {
		return "", errors.New(`must be a path such as payload.after, coordinates[0] or labels["a.b"]`)
	}
	return text, nil
}

func parseMinCopies(text string) (int, error) {
	if strings.EqualFold(text, "auto") {
		return 0, nil
	}
	copies, err := parseInteger(text, 1)
	if err != nil {
		return 0, errors.New("must be auto, or a whole number from 1")
	}
	return copies, nil
}

func readSettings(v value) map[string]string {
	entries, _ := v.entries()
	settings := map[string]string{}
	for _, e := range entries {
		switch {
		case !settingName.MatchString(e.name):
			e.fault("is not the name of a ClickHouse setting")
		case pinned.Has(strings.ToLower(e.name)):
			e.fault("chute sets this itself, as other values can double or lose rows: remove it")
		case isNull(e.node):
			e.fault("needs a value")
		default:
			settings[e.name], _ = e.verbatim()
		}
	}
	return settings
}

func readColumns(v value) map[string]ColumnMapping {
	entries, _ := v.entries()
	columns := map[string]ColumnMapping{}
	for _, e := range entries {
		columns[e.name] = readColumn(e.value)
	}
	return columns
}

func readColumn(v value) (c ColumnMapping) {
	if v.node.Kind != yaml.MappingNode {
		return ColumnMapping{Path: convert(v, checkPath)}
	}
	faults := len(v.file.faults)
	given := v.read(keys{
		"path": func(v value) { c.Path = convert(v, checkPath) },
		"kafka": func(v value) {
			c.Kafka = v.oneOf("topic", "partition", "offset", "timestamp", "key", "headers", "value")
		},
		"sql":    func(v value) { c.SQL = v.text() },
		"unit":   func(v value) { c.Unit = v.oneOf("s", "ms", "us", "ns") },
		"layout": func(v value) { c.Layout = v.text() },
	})
	for _, pair := range [][2]string{{"path", "kafka"}, {"path", "sql"}, {"kafka", "sql"}, {"sql", "unit"}, {"sql", "layout"}} {
		exclusive(given, pair[0], pair[1])
	}
	if len(given) == 0 && len(v.file.faults) == faults {
		v.fault("needs path, kafka or sql")
	}
	return c
}

// checkPipelines finds the faults that lie between keys or between pipelines.
func checkPipelines(pipelines []placed) {
	names, groups, sources := claims{}, claims{}, map[string]int{}
	for _, p := range pipelines {
		if _, taken := names[p.Name]; !taken || p.Group != "chute."+p.Name {
			groups.claim(p.at("group"), p.Group, "has the consumer group of line %d, so each pipeline would get only some records")
		}
		names.claim(p.at("name"), p.Name, "is also the name of the pipeline on line %d")
		for _, topic := range p.Topics {
			sources[topic] = p.at("topics").line
		}
	}
	type flow struct {
		rows  int
		topic string
	}
	rows, flows := map[string]int{}, map[flow]int{}
	for i, p := range pipelines {
		if line, ok := sources[p.DeadLetterTopic]; ok {
			p.at("dead_letter_topic").fault("the dead-letter topic is among the topics on line %d, so refused records would be read again", line)
		}
		table, err := chsql.ParseTable(p.Table)
		if err != nil {
			continue
		}
		mapping := fmt.Sprintf("%s %q %q %q", table.SQL(), p.Root, p.Filter, p.Columns)
		if _, ok := rows[mapping]; !ok {
			rows[mapping] = i
		}
		for _, topic := range p.Topics {
			if line, ok := flows[flow{rows[mapping], topic}]; ok {
				p.at("topics").fault("the pipeline on line %d reads one of these topics into the same table, so its rows would be stored twice", line)
				break
			}
			flows[flow{rows[mapping], topic}] = p.whole.line
		}
	}
}
