package daemon

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/ingest/decode/avrorow"
	"github.com/chute-ingest/chute/ingest/decode/csvrow"
	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/ingest/decode/protorow"
	"github.com/chute-ingest/chute/ingest/kafka"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/config"
	"github.com/chute-ingest/chute/internal/registry"
)

// mapping says how the pipeline's records become rows.
func (p Pipeline) mapping() (plan.Mapping, error) {
	own := p.Own
	m := plan.Mapping{Root: own.Root, Filter: own.Filter, Columns: map[string]plan.Source{}, FormatName: own.Format, AtLeastOnce: own.Delivery == config.AtLeastOnce}
	for name, source := range own.Columns {
		m.Columns[name] = plan.Source(source)
	}
	var err error
	switch avro := own.Format == config.FormatAvro; {
	case own.Format == config.FormatJSON:
	case own.Format == config.FormatCSV, own.Format == config.FormatTSV:
		m.Format = csvrow.Format{Separator: own.CSV.Separator, TSV: own.Format == config.FormatTSV, Header: cmp.Or(own.CSV.Header, "auto")}
		m.Positional = own.CSV.Header != "present"
	case own.Schema.File != "" && avro:
		m.Format, err = avrorow.FromFile(own.Schema.File)
	case own.Schema.File != "":
		m.Format, err = protorow.FromFile(own.Schema.File, own.Schema.Message)
	default:
		m.Format, err = p.registryFormat()
	}
	return m, err
}

func (p Pipeline) registryFormat() (format.Format, error) {
	r := p.Config.SchemaRegistry
	client, err := registry.New(registry.Options{URL: r.URL, User: r.User, Password: r.Password})
	switch {
	case err != nil:
		return nil, err
	case p.Own.Format == config.FormatAvro:
		return avrorow.FromRegistry(client)
	default:
		return protorow.FromRegistry(client)
	}
}

// WithTopics returns the pipeline with the topics that its pattern matches now, if it has one.
func (p Pipeline) WithTopics(ctx context.Context) (Pipeline, error) {
	if p.Own.TopicsPattern == "" {
		return p, nil
	}
	pattern, err := regexp.Compile(p.Own.TopicsPattern)
	if err != nil {
		return p, refusal{err}
	}
	broker, err := kafka.New(p.Kafka())
	if err != nil {
		return p, refusal{err}
	}
	defer broker.Close()
	all, err := broker.Topics(ctx, nil)
	if err != nil {
		return p, err
	}
	own := *p.Own
	own.Topics = nil
	for name := range all {
		if pattern.MatchString(name) && !strings.HasPrefix(name, "__") && !p.holdsDeadLetters(name) {
			own.Topics = append(own.Topics, name)
		}
	}
	if len(own.Topics) == 0 {
		return p, fmt.Errorf("no topic matches topics_pattern %s", own.TopicsPattern)
	}
	slices.Sort(own.Topics)
	return Pipeline{p.Config, &own}, nil
}

func (p Pipeline) holdsDeadLetters(topic string) bool {
	return strings.HasPrefix(topic, "chute.") && strings.HasSuffix(topic, ".dead-letters") ||
		slices.ContainsFunc(p.Config.Pipelines, func(other config.Pipeline) bool { return other.DeadLetterTopic == topic })
}
