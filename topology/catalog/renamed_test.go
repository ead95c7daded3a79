package catalog

import (
	"fmt"
	"strings"
	"testing"
)

func TestFormerNamesFollowFromSuccessiveColumns(t *testing.T) {
	for history, want := range map[string]string{
		"id cost > id price":                     "map[price:[cost]]",
		"id cost > id price > id amount":         "map[amount:[cost price] price:[cost]]",
		"a b id > x y id":                        "map[x:[a] y:[b]]",
		"id cost > id cost price":                "map[]",
		"id cost > id > id price":                "map[]",
		"id cost > id price:String":              "map[]",
		"cost id > id price":                     "map[]",
		"id cost text > id price text > id text": "map[price:[cost]]",
	} {
		var last *Target
		for columns := range strings.SplitSeq(history, ">") {
			next := new(Target)
			for c := range strings.FieldsSeq(columns) {
				name, typeName, _ := strings.Cut(c, ":")
				next.Columns = append(next.Columns, Definition{Name: name, KeyType: typeName})
			}
			next.Succeed(last)
			last = next
		}
		if got := fmt.Sprint(last.FormerNames); got != want {
			t.Errorf("%s: %s, not %s", history, got, want)
		}
	}
}
