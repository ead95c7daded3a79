package integration

import (
	"os"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// shared holds what is too slow to make for each test: the chute binary and
// one Apache Kafka broker.
var shared testcluster.Shared

func TestMain(m *testing.M) {
	status := testcluster.Main(m)
	shared.Close()
	os.Exit(status)
}
