package schema

import (
	"strings"
	"testing"
)

func TestAPartitionedTableOnAServerThatNumbersItsTokensIsRefused(t *testing.T) {
	for _, c := range []struct {
		version, partitionKey string
		atLeastOnce, refused  bool
	}{
		{"24.3.18.7", "toYYYYMM(t)", false, true},
		{"23.12.1.1", "t", false, true},
		{"24.6.1.1", "t", true, false},
		{"24.6.1.1", "", false, false},
		{"24.7.1.1", "t", false, false},
		{"24.10.1.1", "t", false, false},
		{"25.1.1.1", "t", false, false},
	} {
		s := store{table: &table{engine: "MergeTree", partitionKey: c.partitionKey}, windowParts: 1}
		if err := s.check("node", c.version, c.atLeastOnce); (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), "upgrade to 24.7") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
