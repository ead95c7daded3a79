//go:build !race

// The binaries that this test builds have no race detector, so it would add nothing under one.

package simulation

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// edit replaces text that occurs once in a file under ingest.
type edit struct{ file, old, replacement string }

func TestEverySafeguardIsNeeded(t *testing.T) {
	for _, safeguard := range []struct {
		name  string
		edits []edit
	}{
		{name: "intent before write", edits: []edit{
			{"ledger.go", `if open != nil && open.token != "" {`, `if false {`},
			{"send.go", `return errSuperseded`, `continue`}, // or the check would stop every insert
		}},
		{name: "same token", edits: []edit{{"recover.go", `token: stored.ID.String()`, `token: intent.NewID().String()`}}},
		{name: "done", edits: []edit{{"recover.go", `case done[b.ID]:`, `case done[b.ID] && false:`}}},
		{name: "check before data", edits: []edit{{"send.go", `return fence.check(ctx, i)`, `_ = fence; return nil`}}},
		{name: "lease", edits: []edit{{"membership.go", "m.endLease(errReassigned)\n\t\tfor _, partition := range partitions", "for _, partition := range partitions"}}},
		{name: "duplicate rule", edits: []edit{{"deliver/acknowledge.go", `(again || duplicate)`, `(again || duplicate) && false`}}},

		{name: "new generation after an unanswered commit", edits: []edit{{"pipeline.go", `errors.Is(err, kafka.ErrUnanswered) || `, ``}}},
		{name: "acknowledgements in the check", edits: []edit{{"send.go", `if f.written[shard] {`, `if false {`}}},
		{name: "lost parts in the token", edits: []edit{{"deliver/acknowledge.go", `d.block.Batch, lostParts)`, `d.block.Batch, 0)`}}},
	} {
		t.Run(safeguard.name, func(t *testing.T) {
			t.Parallel()
			overlay := writeOverlay(t, safeguard.edits)
			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-ldflags=-s -w", "-count=1", ".",
				"-run=TestEveryRecordIsStoredOnce", "-harm", "-seeds=10000").CombinedOutput()
			harm := regexp.MustCompile(`seed \d+: .*\n\s*(lost|doubled): .*`).Find(output)
			if err == nil || harm == nil {
				t.Fatalf("without it no row was lost or doubled: %v\n%s", err, output)
			}
			t.Logf("%s", harm)
		})
	}
}

// writeOverlay returns a file for go's -overlay flag.
func writeOverlay(t *testing.T, edits []edit) string {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range edits {
		original, err := filepath.Abs(filepath.Join("..", e.file))
		check(err)
		source, err := os.ReadFile(original)
		check(err)
		if n := strings.Count(string(source), e.old); n != 1 {
			t.Fatalf("%s holds %q %d times, not once: bring the edit up to date", e.file, e.old, n)
		}
		replace[original] = filepath.Join(dir, filepath.Base(e.file))
		check(os.WriteFile(replace[original], []byte(strings.Replace(string(source), e.old, e.replacement, 1)), 0o600))
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	check(err)
	overlay := filepath.Join(dir, "overlay.json")
	check(os.WriteFile(overlay, text, 0o600))
	return overlay
}
