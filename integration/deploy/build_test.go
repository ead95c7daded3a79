package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestImageAndWorkflowsUseTheModulesGo(t *testing.T) {
	want := find(t, read(t, "go.mod"), `go (\d+\.\d+)`)
	for path, pattern := range map[string]string{
		"Dockerfile":                               `FROM .*golang:([\d.]+)`,
		".github/workflows/ci.yml":                 ` +go-version: "(.*)"`,
		".github/actions/prerequisites/action.yml": ` +go-version: "(.*)"`,
	} {
		if got := find(t, read(t, path), pattern); got != want {
			t.Errorf("%s has Go %s, and go.mod %s", path, got, want)
		}
	}
}

func TestVersionFollowsTagsAndCommits(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	dir := t.TempDir()
	git := func(args ...string) string {
		return output(t, dir, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	commit := func() (hash string) {
		git("commit", "--allow-empty", "--message", "change")
		return git("rev-parse", "--short=7", "HEAD")
	}
	script, err := filepath.Abs(root + "/configs/package/version.sh")
	testcluster.Check(t, err)
	expect := func(parts ...string) {
		t.Helper()
		if got, want := output(t, dir, "sh", script), strings.Join(parts, ""); got != want {
			t.Errorf("the version is %q, not %q", got, want)
		}
	}

	expect("")
	git("init")
	expect("v0.0.0+1.g", commit())
	git("tag", "very-old")
	expect("v0.0.0+2.g", commit())
	git("tag", "v1.2.0-rc.1")
	expect("v1.2.0-rc.1")
	hash := commit()
	testcluster.Check(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
	expect("v1.2.0-rc.1+1.g", hash)
	git("add", "file")
	expect("v1.2.0-rc.1+1.g", hash, ".dirty")
}
