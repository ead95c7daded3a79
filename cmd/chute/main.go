// Command chute moves Kafka records into a sharded ClickHouse cluster.
package main

import (
	"context"
	"os"
	_ "time/tzdata" // a column's time zone must not depend on the host

	"github.com/chute-ingest/chute/app/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
