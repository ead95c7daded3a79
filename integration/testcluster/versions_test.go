package testcluster

import (
	"strings"
	"testing"
)

func TestFullServersOfTwoVersionsShareAShard(t *testing.T) {
	t.Parallel()
	c := New(t, Options{Replicas: 2, ReplicaVersions: []string{Oldest, LongTerm}, Keeper: SharedKeeper, QueryLog: true})
	equal(t, "versions", strings.Join(c.MustQuery(t, `SELECT extract(version(), '^\\d+\\.\\d+')`), " "), "24.8 25.8")
	c.Nodes[0].MustExec(t,
		"CREATE USER reader ON CLUSTER main",
		"CREATE TABLE t ON CLUSTER main (n UInt8) ENGINE = ReplicatedMergeTree('/t', '{replica}') ORDER BY n",
		"INSERT INTO t SETTINGS insert_quorum = 2 VALUES (7)", "SYSTEM FLUSH LOGS")
	equal(t, "the peer", c.Nodes[1].MustQuery(t, "SELECT n, (SELECT count() FROM system.users WHERE name = 'reader') FROM t"), "7\t1")
	equal(t, "the query log", c.Nodes[0].MustQuery(t, "SELECT written_rows FROM system.query_log WHERE query_kind = 'Insert' AND type = 'QueryFinish'"), "1")
}
