package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/integration/internal/process"
	"github.com/chute-ingest/chute/integration/testcluster"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	testcluster.Check(t, err)
	return string(text)
}

// find returns the group of the first line that pattern matches from its start.
func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)^" + pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no line matches %s", pattern)
	}
	return match[1]
}

func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	testcluster.Check(t, process.Require(program, "install it"))
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// expectRoom checks the margins that docs/install.md asks of a supervisor.
func expectRoom(t *testing.T, cfg *config.Config, killedAfter time.Duration, killedAtBytes int64) {
	t.Helper()
	if killedAfter < cfg.DrainTimeout+15*time.Second {
		t.Errorf("chute is killed after %s, and may drain for %s", killedAfter, cfg.DrainTimeout)
	}
	if killedAtBytes < cfg.MemoryLimit*5/4 || killedAtBytes > cfg.MemoryLimit*2 {
		t.Errorf("chute is killed at %d MiB, and its memory_limit is %d MiB", killedAtBytes>>20, cfg.MemoryLimit>>20)
	}
}
