package conn

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ClickHouse/ch-go"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// Settings are a statement's, by what it means if the server lacks or forbids one.
type Settings struct {
	// Required must exist and be allowed.
	Required map[string]string
	// IfKnown are sent to a server that has them, where they must be allowed. They win.
	IfKnown map[string]string
	// IfAllowed are sent where the user may change them.
	IfAllowed map[string]string
}

// support is what a server and the user's profile make of a setting.
type support struct{ known, allowed bool }

// toWire leaves out what the server lacks, which it would log a warning for at every statement.
func (c *Conn) toWire(ctx context.Context, s Settings) ([]ch.Setting, error) {
	if err := c.learnSupport(ctx, s.IfKnown, s.IfAllowed); err != nil {
		return nil, err
	}
	chosen := map[string]string{}
	maps.Copy(chosen, s.Required)
	for name, value := range s.IfAllowed {
		if c.supports[name].allowed {
			chosen[name] = value
		}
	}
	for name, value := range s.IfKnown {
		if c.supports[name].known {
			chosen[name] = value
		}
	}
	var wire []ch.Setting
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		wire = append(wire, ch.Setting{Key: name, Value: chosen[name], Important: true})
	}
	return wire, nil
}

// learnSupport asks once a connection for each name.
func (c *Conn) learnSupport(ctx context.Context, sets ...map[string]string) error {
	var names []string
	for _, settings := range sets {
		for name := range settings {
			if _, asked := c.supports[name]; !asked {
				c.supports[name], names = support{}, append(names, chsql.Literal(name))
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	rows, err := c.Select(ctx, "SELECT name, toString(readonly) FROM system.settings WHERE NOT is_obsolete AND name IN ("+strings.Join(names, ", ")+")")
	for _, row := range rows {
		c.supports[row[0]] = support{known: true, allowed: row[1] == "0"}
	}
	return err
}

// Succeed spares c the questions about settings that an earlier connection to the same server has asked.
func (c *Conn) Succeed(earlier *Conn) {
	if earlier != nil && earlier.Version() == c.Version() {
		maps.Copy(c.supports, earlier.supports)
	}
}

// ExecWith is Exec with the settings of an Insert.
func (c *Conn) ExecWith(ctx context.Context, query string, s Settings) error {
	return c.doWith(ctx, s, ch.Query{Body: query})
}

// TrySettings sends settings with a query that does nothing.
func (c *Conn) TrySettings(ctx context.Context, s Settings) error {
	return c.ExecWith(ctx, "SELECT 1 FORMAT Null", s)
}

func (c *Conn) doWith(ctx context.Context, s Settings, query ch.Query) (err error) {
	if query.Settings, err = c.toWire(ctx, s); err != nil {
		return err
	}
	return c.do(ctx, query)
}
