package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// pointAt makes the Distributed table use another cluster or key.
func (s *scenario) pointAt(cluster, key string) {
	s.Helper()
	s.exec(fmt.Sprintf("CREATE OR REPLACE TABLE @.events AS @.local ENGINE = Distributed(%s, @, local, %s)", cluster, key))
}

// reload returns when the instance has applied config.
func (s *scenario) reload(chute *testcluster.Chute, config string) {
	s.Helper()
	applied := func() float64 { return s.metric(chute, "chute_config_reloads_total", `result="applied"`) }
	before := applied()
	s.must(chute.WriteConfig(config))
	chute.Signal(syscall.SIGHUP)
	s.await("the reload", func() bool { return applied() > before })
}

// expectEachOnce is verify for rows that were placed under changing weights.
func (s *scenario) expectEachOnce(table string) {
	s.Helper()
	want := fmt.Sprintf("%d\t%[1]d\t%d", s.produced.Load(), s.produced.Load()-1)
	s.expect("SELECT count(), uniqExact(id), max(id) FROM "+table, want)
}

// expectPlacement checks the records from id `from` on against a formula for the shard's number.
func (s *scenario) expectPlacement(from int64, shardNumber string) {
	s.Helper()
	s.expect(fmt.Sprintf("SELECT count(), countIf(_shard_num != %s) FROM @.events WHERE id >= %d", shardNumber, from), fmt.Sprintf("%d\t0", s.produced.Load()-from))
}

func TestReloadsUnderLoadLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 2, Replicas: 2, Keeper: testcluster.SharedKeeper, Layouts: []testcluster.Layout{
		{Name: "heavy", Weights: []uint32{1, 3}},
		{Name: "narrow", Nodes: [][]int{{0}, {2, 3}}},
	}}))
	s := newScenario(t, cluster, 4)
	s.createNumberedTables()
	s.exec("CREATE TABLE @.copy_local (id UInt64) ENGINE = "+s.engine("copy_local", "ORDER BY id"),
		"CREATE TABLE @.copy AS @.copy_local ENGINE = Distributed(main, @, copy_local, id)")
	config := func(readReplica int, withCopy bool) string {
		text := s.config(keys{"topology.hosts": []keys{
			{"match": cluster.Shards[0][readReplica].Address(), "role": "read"},
			{"match": cluster.Shards[1][readReplica].Address(), "role": "read"},
		}})
		if withCopy { // the pipelines come before the topology
			text = strings.Replace(text, "topology:", s.sql("    - {name: @-copy, topics: [@], table: @.copy, batch: {max_wait: 100ms}}\ntopology:"), 1)
		}
		return text
	}
	stop := s.stream()
	chute := s.startWith(testcluster.ChuteOptions{Config: config(1, false)})
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return len(status.Partitions) == 4 })
	members := s.memberIDs()

	reloads := 15
	if fullSize() {
		reloads = 50
	}
	for i := range reloads {
		layout, readReplica := []string{"heavy", "narrow", "main"}[i%3], i%2
		s.pointAt(layout, "intHash64(id)")
		s.reload(chute, config(readReplica, i%7 < 4))
		s.awaitStatus(chute, func(status daemon.PipelineStatus) bool {
			if len(status.Shards) != 2 {
				return false
			}
			first, second := status.Shards[0], status.Shards[1]
			return (len(first.Replicas) == 1) == (layout == "narrow") && (second.Weight == 3) == (layout == "heavy") &&
				second.Replicas[0].Address == cluster.Shards[1][1-readReplica].Address() && second.Replicas[0].Writer && second.RowsAcknowledged > 0
		})
	}
	stop()
	s.awaitCommitted()
	if now := s.memberIDs(); now != members {
		t.Errorf("the reloads changed the group's members from %s to %s", members, now)
	}
	s.await("the second pipeline", func() bool {
		return s.query("SELECT uniqExact(id) FROM @.copy") == fmt.Sprint(s.produced.Load())
	})
	s.stop(chute)
	s.exec("SYSTEM SYNC REPLICA @.local LIGHTWEIGHT", "SYSTEM SYNC REPLICA @.copy_local LIGHTWEIGHT")
	s.expectEachOnce("@.events")
	s.expectEachOnce("@.copy")
	s.expect("SELECT countIf(_shard_num != 1 + intHash64(id) % 2 AND _shard_num != 1 + (intHash64(id) % 4 > 0)) FROM @.events", "0")
}

func (s *scenario) memberIDs() (ids string) {
	s.Helper()
	s.must(s.broker.Admin(func(admin *kadm.Client) error {
		groups, err := admin.DescribeGroups(s.Context(), "chute."+s.name)
		for _, member := range groups["chute."+s.name].Members {
			ids += member.MemberID
		}
		return err
	}))
	return ids
}

func TestReloading(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 3, Layouts: []testcluster.Layout{
		{Name: "one", Weights: []uint32{1}},
		{Name: "two", Weights: []uint32{1, 1}},
		{Name: "heavy", Weights: []uint32{1, 3}},
	}}))
	begin := func(t *testing.T, layout string) (*scenario, *testcluster.Chute) {
		t.Helper()
		s := newScenario(t, cluster, 2)
		s.createNumberedTables()
		s.pointAt(layout, "intHash64(id)")
		chute := s.start(keys{"kafka.instance_id": "one"})
		s.produce(100)
		s.awaitCommitted()
		return s, chute
	}
	// holdBatch leaves a batch that the first shard has stored and the second refuses.
	holdBatch := func(s *scenario, chute *testcluster.Chute) (release func()) {
		node := cluster.Nodes[1]
		node.MustExec(s, s.sql("ALTER TABLE @.local MODIFY SETTING parts_to_throw_insert = 1"))
		s.produce(1000)
		s.awaitWaiting(chute, "shard 2")
		return func() { node.MustExec(s, s.sql("ALTER TABLE @.local RESET SETTING parts_to_throw_insert")) }
	}

	for _, next := range []struct{ name, layout, shard string }{
		{"a crash just before a change of weights", "heavy", "1 + (intHash64(id) % 4 > 0)"},
		{"a crash just before a new shard", "main", "1 + intHash64(id) % 3"},
	} {
		t.Run(next.name, func(t *testing.T) {
			t.Parallel()
			s, chute := begin(t, "two")
			release := holdBatch(s, chute)
			chute.Kill()
			release()
			s.pointAt(next.layout, "intHash64(id)")
			s.produce(1000)
			s.must(chute.Restart(t.Context()))
			s.awaitCommitted()
			s.expectEachOnce("@.events")
			s.expectPlacement(1100, next.shard)
		})
	}

	t.Run("under a changed key an open batch waits for the old one", func(t *testing.T) {
		t.Parallel()
		s, chute := begin(t, "two")
		release := holdBatch(s, chute)
		chute.Kill()
		release()
		s.pointAt("two", "cityHash64(id)")
		s.must(chute.Restart(t.Context()))
		s.awaitWaiting(chute, "was sealed under another table, sharding key")
		s.pointAt("two", "intHash64(id)")
		s.awaitCommitted()
		s.expectEachOnce("@.events")
		s.expectPlacement(0, "1 + intHash64(id) % 2")
	})

	t.Run("an open batch finishes as it was sealed, and the next takes the new key", func(t *testing.T) {
		t.Parallel()
		s, chute := begin(t, "two")
		release := holdBatch(s, chute)
		s.pointAt("two", "id")
		s.reload(chute, s.config(keys{"kafka.instance_id": "one"}))
		release()
		s.awaitCommitted()
		s.produce(100)
		s.awaitCommitted()
		s.expectEachOnce("@.events")
		s.expectPlacement(1100, "1 + id % 2")
	})

	t.Run("new shards wait for a reload, and new columns do not", func(t *testing.T) {
		t.Parallel()
		s, chute := begin(t, "one")
		s.exec("ALTER TABLE @.local ADD COLUMN _offset Int64 DEFAULT -1")
		s.pointAt("two", "intHash64(id)")
		s.awaitStatus(chute, func(status daemon.PipelineStatus) bool { return strings.Contains(status.Notice, "now weigh [1 1]") })
		s.produce(100)
		s.awaitCommitted()
		s.expectPlacement(0, "1")
		s.expect("SELECT min(_offset), max(_offset) FROM @.events WHERE id >= 100", "50\t99")
		s.reload(chute, s.config(keys{"kafka.instance_id": "one"}))
		s.produce(100)
		s.awaitCommitted()
		s.expectPlacement(200, "1 + intHash64(id) % 2")
	})

	t.Run("a broken file changes nothing and is reported", func(t *testing.T) {
		t.Parallel()
		s, chute := begin(t, "main")
		good, err := os.ReadFile(chute.ConfigPath())
		s.must(err)
		awaitReloadError := func(text string) {
			s.await(text, func() bool {
				status, _ := chute.Get(t.Context(), "/status")
				return strings.Contains(status, "reload_error") == (text != "") && strings.Contains(status, text) && strings.Contains(chute.Log(), text)
			})
		}
		for text, config := range map[string]string{
			"max_wiat":        strings.Replace(string(good), "max_wait", "max_wiat", 1),
			"has no column":   strings.Replace(string(good), "  table:", "  columns: {nothing: x}\n      table:", 1),
			"has no offsets":  strings.Replace(string(good), "  table:", "  group: another\n      table:", 1),
			"takes a restart": strings.Replace(string(good), chute.AdminAddress(), "127.0.0.1:1", 1),
		} {
			s.must(os.WriteFile(chute.ConfigPath(), []byte(config), 0o600))
			chute.Signal(syscall.SIGHUP)
			awaitReloadError(text)
			s.produce(100)
			s.verify()
		}
		if s.metric(chute, "chute_config_in_force") != 0 || s.metric(chute, "chute_config_reloads_total", `result="applied"`) != 0 {
			t.Error("the metrics show a reload as applied")
		}
		s.must(os.WriteFile(chute.ConfigPath(), good, 0o600))
		awaitReloadError("")
	})

	t.Run("a symlink swap reloads without a signal", func(t *testing.T) {
		t.Parallel()
		s, chute := begin(t, "main")
		good, err := os.ReadFile(chute.ConfigPath())
		s.must(err)
		dir := t.TempDir()
		swap := func(version, config string) {
			s.must(os.Mkdir(filepath.Join(dir, version), 0o700))
			s.must(os.WriteFile(filepath.Join(dir, version, "chute.yaml"), []byte(config), 0o600))
			s.must(os.Symlink(version, filepath.Join(dir, "new")))
			s.must(os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, "..data")))
		}
		swap("v1", string(good))
		s.must(os.Symlink(filepath.Join(dir, "..data", "chute.yaml"), chute.ConfigPath()+".new"))
		s.must(os.Rename(chute.ConfigPath()+".new", chute.ConfigPath()))
		swap("v2", strings.Replace(string(good), "  table:", "  columns: {text: id}\n      table:", 1))
		s.await("the reload", func() bool { return s.metric(chute, "chute_config_reloads_total", `result="applied"`) == 1 })
		s.produce(100)
		s.verify()
		s.expect("SELECT countIf(text = toString(id)) FROM @.events", "100")
	})
}

func TestAReplicaThatJoinsTheClusterIsFollowedWithoutAReload(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Replicas: 2, Keeper: testcluster.SharedKeeper}))
	s := newScenario(t, cluster, 1)
	s.must(cluster.Redefine(t.Context(), testcluster.Layout{Name: "main", Nodes: [][]int{{0}}}))
	s.createNumberedTables()
	chute := s.start()
	s.produce(100)
	s.verify()
	s.must(cluster.Redefine(t.Context(), testcluster.Layout{Name: "main"}))
	s.awaitStatus(chute, func(status daemon.PipelineStatus) bool {
		return len(status.Shards) == 1 && len(status.Shards[0].Replicas) == 2
	})
	cluster.Nodes[0].Kill()
	s.produce(100)
	s.awaitCommitted()
	s.must(cluster.Nodes[0].Restart(t.Context()))
	s.verify()
}
