package chaos

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheTopicMustHoldJustWhatWasAcknowledged(t *testing.T) {
	l := load{acknowledged: map[origin]int{{0, 0}: 1, {0, 1}: 2}}
	at := func(offset int64, id int) *kgo.Record { return &kgo.Record{Offset: offset, Value: valueOf(id)} }
	if err := l.matches([]*kgo.Record{at(0, 1), at(1, 2)}); err != nil {
		t.Error(err)
	}
	for name, records := range map[string][]*kgo.Record{
		"lost": {at(0, 1)}, "replaced": {at(0, 1), at(1, 3)}, "moved": {at(0, 1), at(2, 2)},
	} {
		if l.matches(records) == nil {
			t.Errorf("a %s record passes", name)
		}
	}
}
