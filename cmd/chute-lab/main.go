// Command chute-lab runs chute against real servers on this machine, as a demo
// or a benchmark.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/chute-ingest/chute/integration/lab"
	"github.com/chute-ingest/chute/integration/testcluster"
)

func main() { os.Exit(testcluster.Main(commandLine{})) }

type commandLine struct{}

func (commandLine) Run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return lab.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}
