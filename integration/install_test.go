package integration

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// installation is a test of one way to get chute. It works outside the checkout.
type installation struct {
	*testing.T
	checkout, version string
}

func newInstallation(t *testing.T) *installation {
	t.Helper()
	version := os.Getenv("CHUTE_PACKAGED_VERSION")
	if version == "" {
		t.Skip("only make test-packages installs chute")
	}
	checkout, err := filepath.Abs("..")
	testcluster.Check(t, err)
	t.Chdir(t.TempDir())
	return &installation{t, checkout, version}
}

// sh returns all that a script prints, and fails the test if the script fails.
func (in *installation) sh(script string, args ...string) string {
	in.Helper()
	printed, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		in.Fatalf("%s %q: %v\n%s", script, args, err, printed)
	}
	return strings.TrimSpace(string(printed))
}

func (in *installation) expect(want, script string, args ...string) {
	in.Helper()
	if got := in.sh(script, args...); got != want {
		in.Errorf("%s %q\ngave  %q\nnot   %q", script, args, got, want)
	}
}

func (in *installation) expectStatic(binary string) {
	in.Helper()
	file, err := elf.Open(binary)
	testcluster.Check(in, err)
	defer func() { testcluster.Check(in, file.Close()) }()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		in.Errorf("%s is linked dynamically", binary)
	}
}

func (in *installation) moveRows(binary string) {
	in.Helper()
	s := newScenario(in.T, testcluster.New(in, withKfake(testcluster.Options{Weights: []uint32{1, 1}})), 2)
	s.createNumberedTables()
	s.produce(1000)
	chute := s.startWith(testcluster.ChuteOptions{Binary: binary, Config: s.config()})
	s.verify()
	s.stop(chute)
}

func TestInstallFromAGitURL(t *testing.T) {
	in := newInstallation(t)
	// Go knows the form of github.com's paths, so only git would dial, and git may use
	// files alone. The other modules come from this machine's cache, into a new one.
	const module = "github.com/chute-ingest/chute"
	commit := in.sh(`git -C "$1" rev-parse HEAD`, in.checkout)
	in.sh(`
		export GOPROXY="file://$(go env GOMODCACHE)/cache/download" GOPRIVATE="$2" GOSUMDB=off GOTOOLCHAIN=local
		export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$1.insteadOf" GIT_CONFIG_VALUE_0="https://$2"
		GOMODCACHE="$PWD/modules" GOBIN="$PWD" CGO_ENABLED=0 go install -modcacherw -trimpath "$2/cmd/chute@$3"`,
		in.checkout, module, commit)
	version, tags := strings.TrimPrefix(in.sh("./chute version"), "chute "), in.sh(`git -C "$1" tag --points-at HEAD`, in.checkout)
	if !strings.HasSuffix(version, commit[:12]) && !slices.Contains(strings.Fields(tags), version) {
		t.Errorf("commit %s has the version %s", commit, version)
	}
	in.moveRows(in.sh("realpath chute"))
}

// This needs no Docker engine: it runs the build command on the files that the engine would be sent.
func TestInstallAsTheDockerfileDoes(t *testing.T) {
	in := newInstallation(t)
	in.sh(`sed -n 's/^!//p' "$1/.dockerignore" | tar -C "$1" -cf - -T - | tar -xf -`, in.checkout)
	build := in.sh(`sed -n 's/^RUN //p' "$1/Dockerfile" | tail -n 1`, in.checkout)
	binary := in.sh(`sed -n 's|^COPY --from=build /src/\([^ ]*\).*|./\1|p' "$1/Dockerfile"`, in.checkout)
	in.sh(`unset MAKEFLAGS; export TARGETARCH="$1" VERSION=v1.2.3; `+build, runtime.GOARCH)
	in.expect("chute v1.2.3", binary+" version")
	in.expectStatic(binary)
	in.expect("time/tzdata", "go list -deps ./cmd/chute | grep tzdata")
}
