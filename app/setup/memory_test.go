package setup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/app/config"
)

func TestTooManyPipelinesAreRefusedWithTheLeastLimitThatAdmitsThem(t *testing.T) {
	for pipelines := 4; pipelines <= 300; pipelines++ {
		try := func(mebibytes int64) error {
			cfg := &config.Config{MemoryLimit: mebibytes << 20, Pipelines: make([]config.Pipeline, pipelines)}
			_, err := limits(cfg, &cfg.Pipelines[0])
			return err
		}
		_, advice, _ := strings.Cut(fmt.Sprint(try(128)), "raise memory_limit to ")
		var needed int64
		if _, err := fmt.Sscanf(advice, "%dMiB", &needed); err != nil {
			t.Fatalf("%d pipelines: %v", pipelines, try(128))
		}
		if try(needed) != nil || try(needed-2) == nil {
			t.Errorf("%d pipelines: %d MiB gives %v, and 2 MiB less %v", pipelines, needed, try(needed), try(needed-2))
		}
	}
}
