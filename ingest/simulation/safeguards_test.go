//go:build !race

// The binary that this test builds has no race detector, so it would add nothing under one.

package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// takenOutVariable names the safeguard that a run goes without. One build thus serves them all.
const takenOutVariable = "CHUTE_TAKEN_OUT"

type safeguard struct {
	name string
	// harm is the verdicts of which one must follow; by default lost or doubled.
	harm  verdict
	edits []edit
}

// edit replaces text that occurs once in a file under ingest. In the replacement,
// OUT is true when the safeguard is taken out, and OLD stands for the old text.
type edit struct{ file, old, replacement string }

func safeguards() []safeguard {
	return []safeguard{
		{name: "intent before write", edits: []edit{
			{"ledger/ledger.go", `e != nil && m.ID != (ID{})`, `OLD && !OUT`},
			{"fence.go", `if !open`, `OLD && !OUT`}, // or the check would stop every insert
		}},
		{name: "same token", edits: []edit{{"replay.go", `m.ID.String()`, `func() string { if OUT { return ledger.NewID().String() }; return OLD }()`}}},
		{name: "done", edits: []edit{{"ledger/ledger.go", `case done[m.ID]`, `OLD && !OUT`}}},
		{name: "check before data", edits: []edit{{"send.go", `return fence.check(ctx, i)`, `if OUT { return nil }; OLD`}}},
		{name: "lease", edits: []edit{{
			"membership.go", "m.endLease(errReassigned)\n\t\tfor _, partition := range partitions",
			"if !OUT { m.endLease(errReassigned) }\n\t\tfor _, partition := range partitions",
		}}},
		{name: "duplicate rule", edits: []edit{{"deliver/acknowledge.go", `(again || duplicate)`, `OLD && !OUT`}}},
		{name: "new generation after an unanswered commit", edits: []edit{{"pipeline.go", `errors.Is(err, kafka.ErrUnanswered)`, `OLD && !OUT`}}},
		{name: "acknowledgements in the check", edits: []edit{{"fence.go", `if f.written[shard]`, `OLD && !OUT`}}},
		{name: "lost parts in the token", edits: []edit{{"deliver/acknowledge.go", `return fmt.Sprintf("%s-%d", d.block.Batch`, `if OUT { lostParts = 0 }; OLD`}}},

		{name: "verifying after any earlier send", harm: lost, edits: []edit{{"deliver/acknowledge.go", `again := d.sentBefore()`, `OLD && !OUT`}}},
		{name: "a log's end is no cut", edits: []edit{{"recover.go", `spans[p] = kafka.Span{`, `if OUT { end = min(end, bounds[p].End) }; OLD`}}},
		{name: "a row that passes", harm: blamed, edits: []edit{{"sift/sift.go", `return errEveryRowFails`, `if OUT { return nil }; OLD`}}},
		{name: "failing again after a row has passed", harm: blamed, edits: []edit{{"sift/sift.go", `return objection != nil`, `OLD || OUT`}}},
		{name: "a replay's new letters first", harm: lost, edits: []edit{{"send.go", `if b.RefusedAnew`, `OLD && !OUT`}}},
		{name: "a look for added columns", harm: altered, edits: []edit{{"batch.go", `len(b.Letters)+b.Counts.Unmatched > 0`, `OLD && !OUT`}}},
		{name: "waiting for a renamed column's mapping", harm: altered, edits: []edit{{"batch.go", `t.Plan.CheckRenames(); err != nil`, `OLD && !OUT`}}},
	}
}

func TestEverySafeguardIsNeeded(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "simulation.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-o", binary, "-overlay", writeOverlay(t), "-vet=off", "-ldflags=-s -w", ".")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, s := range safeguards() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			runWithout := func(name string, args ...string) ([]byte, error) {
				run := exec.CommandContext(t.Context(), binary, append(args, "-test.run=TestEveryRecordIsStoredOnce")...)
				run.Env = append(os.Environ(), takenOutVariable+"="+name)
				return run.CombinedOutput()
			}
			verdicts := string(cmp.Or(s.harm, lost+"|"+doubled))
			output, err := runWithout(s.name, "-harm="+verdicts, "-seeds=10000")
			harm := regexp.MustCompile(`seed (\d+): .*\n\s*(` + verdicts + `): .*`).FindSubmatch(output)
			if err == nil || harm == nil {
				t.Fatalf("without it no row was %s: %v\n%s", verdicts, err, output)
			}
			t.Logf("%s", harm[0])
			if output, err := runWithout("", "-first="+string(harm[1]), "-seeds=1"); err != nil {
				t.Errorf("the seed fails with the safeguard too: %v\n%s", err, output)
			}
		})
	}
}

// writeOverlay returns a file for go's -overlay flag, with the edits of all safeguards.
func writeOverlay(t *testing.T) string {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sources := map[string]string{}
	for _, s := range safeguards() {
		for _, e := range s.edits {
			path, err := filepath.Abs(filepath.Join("..", e.file))
			check(err)
			if sources[path] == "" {
				source, err := os.ReadFile(path)
				check(err)
				sources[path] = strings.Replace(string(source), "\nimport (", "\nimport (\n\tenvironment \"os\"", 1)
			}
			if n := strings.Count(sources[path], e.old); n != 1 {
				t.Fatalf("%s holds %q %d times, not once: bring the edit up to date", e.file, e.old, n)
			}
			out := fmt.Sprintf("(environment.Getenv(%q) == %q)", takenOutVariable, s.name)
			sources[path] = strings.Replace(sources[path], e.old, strings.NewReplacer("OUT", out, "OLD", e.old).Replace(e.replacement), 1)
		}
	}
	dir, replace := t.TempDir(), map[string]string{}
	for path, source := range sources {
		replace[path] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		check(os.WriteFile(replace[path], []byte(source), 0o600))
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	check(err)
	overlay := filepath.Join(dir, "overlay.json")
	check(os.WriteFile(overlay, text, 0o600))
	return overlay
}
