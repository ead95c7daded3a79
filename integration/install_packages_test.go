package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// What the maintainer scripts ask of systemd.
const (
	callsOfInstall = "daemon-reload"
	callsOfUpgrade = "daemon-reload\nrestart chute.service"
	callsOfRemoval = "disable --now chute.service\ndaemon-reload"
)

const findTraces = `
	ls -d /usr/bin/chute /etc/chute /usr/lib/systemd/system/chute.service /usr/share/doc/chute 2>/dev/null || true
	getent passwd chute || getent group chute || true`

// newPackageInstallation returns the package too. It keeps the scripts from the machine's
// systemd: their systemctl writes its calls down, and takes the unit's state from a file.
func newPackageInstallation(t *testing.T, format string) (*installation, string) {
	t.Helper()
	in := newInstallation(t)
	if os.Geteuid() != 0 {
		t.Fatal("installing a package takes root")
	}
	if found := in.sh(findTraces); found != "" {
		t.Fatalf("this machine has a chute of its own, which the test would remove:\n%s", found)
	}
	packages, _ := filepath.Glob(in.checkout + "/bin/packages/*." + format)
	if len(packages) != 1 {
		t.Fatalf("want the %s of this machine's architecture alone, and there are %q", format, packages)
	}
	const systemctl = `#!/bin/sh
cd "$(dirname "$0")"
if [ "$1" = is-active ]; then cat state; else echo "$*" >> calls; fi`
	testcluster.Check(t, os.WriteFile("systemctl", []byte(systemctl), 0o700))
	t.Setenv("PATH", in.sh("pwd")+":"+os.Getenv("PATH"))
	return in, packages[0]
}

// expectCalls runs a script while the unit is in a state, and returns what it prints.
func (in *installation) expectCalls(want, state, script string, args ...string) string {
	in.Helper()
	in.sh(`echo "$1" > state; : > calls`, state)
	printed := in.sh(script, args...)
	in.expect(want, "cat calls")
	return printed
}

func (in *installation) packageVersion() string {
	return strings.Replace(strings.TrimPrefix(in.version, "v"), "-", "~", 1) + "-1"
}

func TestInstallTheDeb(t *testing.T) {
	in, deb := newPackageInstallation(t, "deb")
	t.Cleanup(func() { in.sh("dpkg --purge chute") })
	const install, hint = `dpkg --install "$1"`, "systemctl enable --now chute"

	if printed := in.expectCalls(callsOfInstall, "inactive", install, deb); !strings.Contains(printed, hint) {
		t.Errorf("the installation does not say what comes next:\n%s", printed)
	}
	in.expect(in.packageVersion(), `dpkg-query --show --showformat '${Version}' chute`)
	in.expect("chute "+in.version, "/usr/bin/chute version")
	in.expect("750 root:chute\n640 root:chute\n640 root:chute", "stat -c '%a %U:%G' /etc/chute /etc/chute/*")
	in.expect("", "systemd-analyze verify --man=no --recursive-errors=no /usr/lib/systemd/system/chute.service")
	in.expect("chute", `bash -c '. /usr/share/bash-completion/completions/chute; complete -p chute' | grep -o 'chute$'`)
	in.expect("", "runuser -u chute -- test -r /etc/chute/chute.yaml -a ! -w /etc/chute/chute.yaml")
	in.expectStatic("/usr/bin/chute")
	in.moveRows("/usr/bin/chute")

	in.sh("echo '# edited' | tee -a /etc/chute/chute.yaml /etc/chute/chute.env")
	in.expectCalls(callsOfUpgrade, "active", install, deb)
	in.expectCalls(callsOfInstall, "inactive", install, deb)
	in.expectCalls(callsOfRemoval, "active", "dpkg --remove chute")
	in.expect("# edited\n# edited", "tail -qn 1 /etc/chute/*")

	in.sh("dpkg --purge chute")
	in.expect("", findTraces)
}

func TestInstallScriptsAndFilesOfTheRPM(t *testing.T) {
	in, rpm := newPackageInstallation(t, "rpm")
	in.expect(in.packageVersion(), `rpm -qp --qf '%{VERSION}-%{RELEASE}' "$1"`, rpm)
	files := strings.Split(in.sh(`rpm -qp --qf '[%{FILEMODES:perms} %{FILEUSERNAME}:%{FILEGROUPNAME} %{FILENAMES} %{FILEFLAGS:fflags}\n]' "$1" | sed 's/ $//'`, rpm), "\n")
	for _, want := range []string{
		"-rwxr-xr-x root:root /usr/bin/chute",
		"-rw-r--r-- root:root /usr/lib/systemd/system/chute.service",
		"drwxr-x--- root:chute /etc/chute",
		"-rw-r----- root:chute /etc/chute/chute.yaml cn", // configuration, not replaced
		"-rw-r----- root:chute /etc/chute/chute.env cn",
		"-rw-r--r-- root:root /usr/share/bash-completion/completions/chute",
		"-rw-r--r-- root:root /usr/share/fish/vendor_completions.d/chute.fish",
		"-rw-r--r-- root:root /usr/share/zsh/site-functions/_chute",
	} {
		if !slices.Contains(files, want) {
			t.Errorf("there is no %s among\n%s", want, strings.Join(files, "\n"))
		}
	}

	// The scripts run in rpm's order, and are told how many versions will be installed.
	in.sh(`for script in PREIN POSTIN PREUN POSTUN; do rpm -qp --qf "%{$script}" "$1" > $script; done`, rpm)
	t.Cleanup(func() { in.sh("rm -rf /etc/chute; sh POSTUN 0") })
	in.expectCalls(callsOfInstall, "inactive", "sh PREIN 1; sh POSTIN 1")
	in.expectCalls(callsOfUpgrade, "active", "sh PREIN 2; sh POSTIN 2; sh PREUN 1; sh POSTUN 1")
	// rpm leaves an edited file behind, so the user stays.
	in.expectCalls(callsOfRemoval, "active", "sh PREUN 0; mkdir /etc/chute; touch /etc/chute/chute.env.rpmsave; sh POSTUN 0")
	in.expect("chute", "id -gn chute")
	in.expect("", "rm /etc/chute/*; sh POSTUN 0; "+findTraces)
}
