package testcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ebitengine/purego"

	"github.com/chute-ingest/chute/integration/internal/cache"
)

const (
	// engineFlag makes a binary run the engine. A test binary that lacks Main
	// rejects it by name, where an environment variable would rerun its tests.
	engineFlag = "-engine-needs-testcluster.Main-in-TestMain"

	// serveQuery turns clickhouse-local into a server that never ends.
	serveQuery = "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; " +
		"SELECT sleepEachRow(3) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"
)

// Main runs m and returns its exit status, unless this process was
// started as a ClickHouse node: the embedded engine serves one node a process,
// so the running binary executes itself for each. Every package that starts a
// cluster needs
//
//	func TestMain(m *testing.M) { os.Exit(testcluster.Main(m)) }
func Main(m interface{ Run() int }) int {
	if len(os.Args) < 3 || os.Args[1] != engineFlag {
		return m.Run()
	}
	fmt.Fprintln(os.Stderr, runEngine(os.Args[2], os.Args[3:]))
	return 1
}

// runEngine returns only when the engine fails.
func runEngine(library string, args []string) error {
	handle, err := purego.Dlopen(library, purego.RTLD_NOW)
	if err != nil {
		return fmt.Errorf("load the ClickHouse engine: %w", err)
	}
	var (
		run     func(argc int32, argv **byte) uintptr
		errorOf func(result uintptr) string
	)
	purego.RegisterLibFunc(&run, handle, "chdb_query_cmdline")
	purego.RegisterLibFunc(&errorOf, handle, "chdb_result_error")

	args = append([]string{"clickhouse"}, args...)
	argv := make([]*byte, len(args)+1)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	for i, arg := range args {
		argv[i] = &[]byte(arg + "\x00")[0]
		pinner.Pin(argv[i])
	}
	return errors.New("the ClickHouse engine stopped: " + errorOf(run(int32(len(args)), &argv[0])))
}

func embeddedLauncher(ctx context.Context) (launcher, error) {
	dir, err := cache.NPMPackage{
		Name:    "@chdb/lib-linux-x64-gnu",
		Version: "26.7.3-stable.1",
		SHA256:  map[string]string{"libchdb.so": "36ad4e999882821ef13cf2d0f52c93f48e6ee1b4498b35a201c23ce4b8d15bf5"},
	}.Fetch(ctx)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return func(configFile, dataDir string) program {
		return program{args: []string{self, engineFlag, filepath.Join(dir, "libchdb.so"),
			"--config-file=" + configFile, "--path=" + dataDir, "--query", serveQuery}}
	}, nil
}
