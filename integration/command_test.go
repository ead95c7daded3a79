package integration

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// commandResult is what a command that ends by itself has printed and returned.
type commandResult struct {
	stdout, stderr string
	status         int
}

// runChuteCommand runs the binary on a configuration. Unlike `run`, these commands
// do not wait for a slow node, so on a loaded machine they may have to be repeated.
func runChuteCommand(t *testing.T, config, stdin string, args ...string) (r commandResult) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chute.yaml")
	testcluster.Check(t, os.WriteFile(path, []byte(config), 0o600))
	testcluster.Eventually(t, func() error {
		var stdout, stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), shared.Binary(t), append(args, "--config", path)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
		if err := cmd.Run(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		r = commandResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
		if text := strings.Join(strings.Fields(r.stdout+r.stderr), " "); strings.Contains(text, "no answer within") || strings.Contains(text, "i/o timeout") {
			return fmt.Errorf("a node was too slow: %s", text)
		}
		return nil
	})
	return r
}

// editNodeFile replaces what matches a pattern in a node's configuration, for its next start.
func editNodeFile(t *testing.T, node *testcluster.Node, name, pattern, replacement string) {
	t.Helper()
	path := filepath.Join(node.MustQuery(t, "SELECT path FROM system.disks WHERE name = 'default'"), "..", name)
	text, err := os.ReadFile(path)
	testcluster.Check(t, err)
	testcluster.Check(t, os.WriteFile(path, regexp.MustCompile(pattern).ReplaceAll(text, []byte(replacement)), 0o600))
}
