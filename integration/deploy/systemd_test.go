package deploy

import (
	"strconv"
	"testing"
	"time"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/integration/testcluster"
)

const unitPath = "configs/systemd/chute.service"

func TestUnitLeavesRoomForItsConfiguration(t *testing.T) {
	t.Setenv(find(t, read(t, "configs/systemd/chute.env"), `#(\w+)=`), "secret")
	cfg, err := config.Load(root + "/configs/systemd/chute.yaml")
	testcluster.Check(t, err)
	unit := read(t, unitPath)
	stopTimeout, err := time.ParseDuration(find(t, unit, `TimeoutStopSec=(.*)`))
	testcluster.Check(t, err)
	mebibytes, err := strconv.ParseInt(find(t, unit, `MemoryMax=(\d+)M$`), 10, 64)
	testcluster.Check(t, err)
	expectRoom(t, cfg, stopTimeout, mebibytes<<20)
}

func TestUnitIsHardened(t *testing.T) {
	// The threshold is in tenths of the exposure level, and fails the command.
	output(t, root, "systemd-analyze", "security", "--offline=true", "--threshold=15", unitPath)
}
