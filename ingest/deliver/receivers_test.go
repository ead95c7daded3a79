package deliver

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestABlockGoesAgainOnlyToItsServerOrThatOnesSuccessor(t *testing.T) {
	var r Receivers
	long, lately := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for i, c := range []struct {
		address, token, server string
		started                time.Time
		want                   string
	}{
		{"x", "1", "a", long, "<nil>"},
		{"x", "1", "b", long, "may be stored on a"},
		{"y", "1", "a", long, "the same node as x"},
		{"x", "1", "a", long, "<nil>"},
		{"x", "2", "b", long, "<nil>"},
		{"x", "2", "new", lately, "<nil>"},
		{"x", "2", "b", long, "may be stored on new"},
	} {
		if err := r.admit(c.address, c.token, c.server, c.started); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("step %d gave %v, not %s", i, err, c.want)
		}
	}
}
