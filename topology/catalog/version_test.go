package catalog

import (
	"errors"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go/proto"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
)

// The test cluster has no 23.8, so its answer is made up.
func TestAQueryThatAnOldServerCannotReadIsARefusalAndNoWait(t *testing.T) {
	for _, c := range []struct {
		version chconn.Version
		code    proto.Error
		refused bool
	}{
		{chconn.Version{Year: 23, Month: 8}, proto.ErrUnknownIdentifier, true},
		{chconn.Version{Year: 23, Month: 8}, proto.ErrTimeoutExceeded, false},
		{OldestVersion(), proto.ErrUnknownIdentifier, false},
	} {
		err := blameVersion(c.version, &chconn.ServerError{Code: int(c.code)})
		if _, refused := errors.AsType[*Refusal](err); refused != c.refused || c.refused && !strings.Contains(err.Error(), "ClickHouse 23.8") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
