package catalog

import (
	"strings"
	"testing"
)

func TestATableOfClickHouseCloudIsRefusedAsSuch(t *testing.T) {
	for _, engine := range []string{"SharedMergeTree", "SharedReplacingMergeTree"} {
		for _, atLeastOnce := range []bool{false, true} {
			err := store{table: &table{engine: engine}}.check("node", atLeastOnce)
			if err == nil || !strings.Contains(err.Error(), "does not support ClickHouse Cloud") || strings.Contains(err.Error(), "write to a MergeTree") {
				t.Errorf("%s: %v", engine, err)
			}
		}
	}
}
