package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestLeftoversOfPastingAreNamed(t *testing.T) {
	const rest = "clickhouse: {addresses: c}\npipelines:\n- {name: a, topics: t, table: t}\n"
	for text, want := range map[string]string{
		"```yaml\r\nkafka: {brokers: k}\r\n" + rest + "```\r\n": "f:1: a Markdown fence",
		"kafka: {brokers: k}\n" + rest + "```":                  "f:5: a Markdown fence",
		"kafka:\u00a0\n  brokers: k\n" + rest:                   "f:1: a no-break space",
		"kafka:\n  brokers:\u00a0k\n" + rest:                    "f:2: a no-break space",
		"kafka:\n\u00a0\u00a0brokers: k\n" + rest:               "f:2: a no-break space",
		"kafka: {brokers: k} # note:\u00a0this\n" + rest:        "<nil>",
	} {
		if _, err := parse("f", []byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q\ngave %v, not %q", text, err, want)
		}
	}
}
