package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestNamedServersAreLeftAsTheyWere(t *testing.T) {
	const password = `pa"ss: ${word}`
	useChute(t, shared.Binary(t))
	c := testcluster.New(t, testcluster.Options{
		Version: testcluster.Newest, // older ones round floats as they parse the reference
		Weights: []uint32{1, 3},
		Users:   []testcluster.User{{Name: "bench", Password: password}},
		Broker:  testcluster.BrokerOptions{Kind: testcluster.Kfake},
	})
	c.MustExec(t, "CREATE TABLE events (n UInt8) ENGINE = MergeTree ORDER BY n AS SELECT 1")
	testcluster.Check(t, c.Broker.CreateTopic(t.Context(), "events", 1, nil))
	inventory := func() string {
		tables, err := c.Query(t.Context(), "SELECT groupArray(name), (SELECT count() FROM default.events) FROM system.databases")
		testcluster.Check(t, err)
		testcluster.Check(t, c.Broker.Admin(func(admin *kadm.Client) error {
			topics, err := admin.ListTopics(t.Context())
			testcluster.Check(t, err)
			groups, err := admin.ListGroups(t.Context())
			tables = append(append(tables, topics.Names()...), groups.Groups()...)
			return err
		}))
		return strings.Join(tables, " ")
	}
	before := inventory()

	file := filepath.Join(t.TempDir(), "password")
	testcluster.Check(t, os.WriteFile(file, []byte(password+"\r\n"), 0o600))
	t.Setenv(userVariable, "bench")
	oneNode := fmt.Sprintf("load --rows 2000 --rounds 1 --password-file %s --brokers %s --cluster main --clickhouse %s",
		file, c.Broker.Address(), c.Nodes[1].HTTPAddress())
	line := oneNode + ",http://" + c.Nodes[0].HTTPAddress() + " --contenders chute,forwarder"
	command(t, oneNode, 1, `cluster "main" has 2 nodes and 1 are named`)
	command(t, line+" --cluster other", 1, `knows no cluster "other"`)
	command(t, line+" --workload events,sink-2x8", 0, `against the forwarder: `, `Skipping sink-2x8`)
	if after := inventory(); after != before {
		t.Errorf("after a run: %s\nbefore: %s", after, before)
	}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var errOut strings.Builder
	status := make(chan int)
	go func() { status <- Run(ctx, strings.Fields(line+" --mode soak --rate 1000"), io.Discard, &errOut) }()
	testcluster.Eventually(t, func() error {
		return c.Broker.Admin(func(admin *kadm.Client) error {
			groups, err := admin.ListGroups(ctx, "Stable")
			if len(groups) == 0 {
				return fmt.Errorf("no group yet: %w", err)
			}
			return nil
		})
	})
	interrupt()
	if got, after := <-status, inventory(); got != 1 || after != before {
		t.Errorf("after an interrupt: status %d, %s\nbefore: %s\n%s", got, after, before, &errOut)
	}
}
