package testcluster

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/chute-ingest/chute/integration/internal/cache"
	"github.com/chute-ingest/chute/integration/internal/process"
)

const (
	versionVariable = "CHUTE_CLICKHOUSE_VERSION"
	serverVariable  = "CHUTE_CLICKHOUSE_SERVER"
)

// The versions of ClickHouse that a node can run. Unsupported is there to be refused.
const (
	Unsupported = "24.5"
	Oldest      = "24.8"
	LongTerm    = "25.8"
	// Newest is the embedded engine, or the server that CHUTE_CLICKHOUSE_SERVER names.
	Newest = "26.7"
)

//go:embed serve.py
var serveScript string

// DefaultVersion is what a node runs unless its Options say otherwise.
func DefaultVersion() string {
	if os.Getenv(serverVariable) != "" {
		return cmp.Or(os.Getenv(versionVariable), Newest)
	}
	return cmp.Or(os.Getenv(versionVariable), LongTerm)
}

// CanReplicate reports whether nodes of a version can have Options.Keeper.
func CanReplicate(version string) bool {
	return IsFullServer(version) || os.Getenv(serverVariable) != ""
}

// IsFullServer reports whether nodes of a version are known to have all that the
// embedded engine lacks: a TLS port, CREATE USER, ON CLUSTER and the query log.
func IsFullServer(version string) bool {
	contained, _ := inContainers() // Start reports a wrong name.
	return contained || version != Newest
}

// launcher makes the program that runs a node.
type launcher func(configFile, dataDir string) program

var errNoReplication = errors.New("the embedded engine cannot replicate; set " + serverVariable + " to a clickhouse-server binary")

func findLauncher(ctx context.Context, version string, keeper KeeperMode) (launcher, error) {
	contained, err := inContainers()
	switch {
	case err != nil:
		return nil, err
	case contained:
		return func(configFile, _ string) program {
			return clickHouseProgram(clickHouseImage+":"+version, configFile, "/usr/bin/clickhouse-server")
		}, nil
	case version == Newest && os.Getenv(serverVariable) != "":
		return serverLauncher(os.Getenv(serverVariable))
	case runtime.GOOS != "linux" || runtime.GOARCH != "amd64":
		return nil, &process.MissingError{
			What:   "ClickHouse " + version + " for " + runtime.GOOS + "/" + runtime.GOARCH + " (the downloads are pinned for linux/amd64)",
			Remedy: "set " + serverVariable + " to a clickhouse-server binary",
		}
	case version != Newest:
		return wheelLauncher(ctx, version)
	case keeper != NoKeeper:
		return nil, errNoReplication
	default:
		return embeddedLauncher(ctx)
	}
}

func serverLauncher(binary string) (launcher, error) {
	path, err := exec.LookPath(binary)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", serverVariable, err)
	}
	return func(configFile, _ string) program { return clickHouseProgram("", configFile, path) }, nil
}

// wheelLauncher runs the whole server that ClickHouse's chdb wheels held until 25.8.
func wheelLauncher(ctx context.Context, version string) (launcher, error) {
	wheel, library := cache.Wheel{Name: "chdb"}, "_chdb.cpython-311-x86_64-linux-gnu.so"
	switch version {
	case Unsupported:
		wheel.Version, wheel.SHA256 = "2.0.4", "f2881e588ec1bb0086188119b2f2eb4a1d01e71b9546969d25b90538afd5d7f3"
	case Oldest:
		wheel.Version, wheel.SHA256 = "3.2.0", "4f86fbcfca16ab9f6a4c9bbf824aa28b64ad57f572fe6d9ef342f864643e83f1"
	case LongTerm:
		wheel.Version, wheel.SHA256, library = "3.7.2", "c119f0830c12438a4e4b60b8370859ba50992e8b1b01a8c681e1c57eeb2dc82d", "_chdb.abi3.so"
	default:
		return nil, fmt.Errorf("there is no ClickHouse %q to test on; want %s, %s or %s", version, Oldest, LongTerm, Newest)
	}
	if err := process.Require("python3", "install Python 3, which runs ClickHouse "+version); err != nil {
		return nil, err
	}
	dir, err := wheel.Fetch(ctx)
	return func(configFile, _ string) program {
		return clickHouseProgram("", configFile, "python3", "-I", "-S", "-c", serveScript, filepath.Join(dir, "chdb", library))
	}, err
}

// clickHouseProgram runs a full server or a Keeper.
func clickHouseProgram(image, configFile string, command ...string) program {
	return program{
		image: image,
		args:  append(command, "--config-file="+configFile),
		// Under its watchdog the server is a grandchild, which signals would miss.
		env: []string{"CLICKHOUSE_WATCHDOG_ENABLE=0", "AWS_EC2_METADATA_DISABLED=true"},
	}
}
