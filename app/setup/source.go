package setup

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/ingest/decode/avrorow"
	"github.com/chute-ingest/chute/ingest/decode/csvrow"
	"github.com/chute-ingest/chute/ingest/decode/protorow"
	"github.com/chute-ingest/chute/ingest/plan"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/registry"
)

// mapping says how the pipeline's records become rows.
func (p Pipeline) mapping(schemas *registry.Client) (plan.Mapping, error) {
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
	case avro:
		m.Format, err = avrorow.FromRegistry(schemas)
	default:
		m.Format, err = protorow.FromRegistry(schemas, own.Schema.Message)
	}
	return m, err
}

// registry returns nil for a pipeline whose records name no schemas.
func (p Pipeline) registry() (*registry.Client, error) {
	if p.Own.Schema.File != "" || p.Own.Format != config.FormatAvro && p.Own.Format != config.FormatProtobuf {
		return nil, nil
	}
	return registry.New(registry.Options(p.Config.SchemaRegistry))
}

// WithTopics returns the pipeline with the topics that its pattern matches now, if it has one.
func (p Pipeline) WithTopics(ctx context.Context) (Pipeline, error) {
	if p.Own.TopicsPattern == "" {
		return p, nil
	}
	broker, err := kafka.New(p.Kafka())
	if err != nil {
		return p, refusal{err}
	}
	defer broker.Close()
	return p.WithTopicsOf(ctx, broker)
}

// WithTopicsOf spares a caller that has a client a new login.
// WithTopicsOf is WithTopics through a client that is at hand.
func (p Pipeline) WithTopicsOf(ctx context.Context, broker *kafka.Client) (Pipeline, error) {
	if p.Own.TopicsPattern == "" {
		return p, nil
	}
	pattern, err := regexp.Compile(p.Own.TopicsPattern)
	if err != nil {
		return p, refusal{err}
	}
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
	p.Own = &own
	return p, nil
}

func (p Pipeline) holdsDeadLetters(topic string) bool {
	return strings.HasPrefix(topic, "chute.") && strings.HasSuffix(topic, ".dead-letters") ||
		slices.ContainsFunc(p.Config.Pipelines, func(other config.Pipeline) bool { return other.DeadLetterTopic == topic })
}
