package integration

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/ingest/deliver"
	"github.com/chute-ingest/chute/integration/testcluster"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/topology"
)

// nodeScenario is a scenario that asks single nodes.
type nodeScenario struct{ *scenario }

func (s nodeScenario) on(node *testcluster.Node, sql string) string {
	s.Helper()
	return node.MustQuery(s, s.sql(sql))
}

func (s nodeScenario) expectOn(node *testcluster.Node, sql, want string) {
	s.Helper()
	if got := s.on(node, sql); got != want {
		s.Errorf("on %s, %s\ngave  %q\nnot   %q", node.Name(), sql, got, want)
	}
}

// insertsOn counts the running inserts that meet a condition.
func (s nodeScenario) insertsOn(node *testcluster.Node, condition string) string {
	s.Helper()
	return s.on(node, "SELECT count() FROM system.processes WHERE match(query, '^INSERT INTO `?@[`.]') AND "+condition)
}

// serverFact checks something that delivery relies on, against the server and
// without the daemon. It has a database of its own, for which @ stands.
type serverFact struct{ nodeScenario }

func newServerFact(t *testing.T, cluster *testcluster.Cluster) serverFact {
	t.Helper()
	f := serverFact{nodeScenario{&scenario{T: t, cluster: cluster, name: fmt.Sprint("fact", scenarios.Add(1))}}}
	f.exec("CREATE DATABASE @")
	return f
}

// The two forms of INSERT that chute uses, for a block of ids.
const (
	plainInsert  = "INSERT INTO @.local (id) VALUES"
	selectInsert = "INSERT INTO @.local (id) WITH if(id = 0, 0, id) AS value SELECT value FROM input('id UInt64') FORMAT Native"
)

func insertForms() map[string]string {
	return map[string]string{"plain": plainInsert, "select": selectInsert}
}

// overlapping runs subtests that mostly wait. Unlike t.Parallel it leaves the
// few parallel slots to the other tests.
type overlapping struct {
	t       *testing.T
	running sync.WaitGroup
}

func (o *overlapping) run(name string, test func(*testing.T)) {
	o.running.Go(func() { o.t.Run(name, test) })
}

func (o *overlapping) wait() { o.running.Wait() }

func TestServerFacts(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, testcluster.Options{Replicas: 3, Keeper: testcluster.SharedKeeper})
	slow := overlapping{t: t}
	defer slow.wait()
	on := func(fact func(serverFact)) func(*testing.T) {
		return func(t *testing.T) { fact(newServerFact(t, cluster)) }
	}
	for form, query := range insertForms() {
		slow.run("a stalled sender is dropped/"+form, on(func(f serverFact) { f.stalledSenderIsDropped(query) }))
		slow.run("an old insert is not finished/"+form, on(func(f serverFact) { f.oldInsertIsNotFinished(query) }))
	}
	slow.run("duplicate does not prove the rows", on(serverFact.duplicateProvesNothing))
	slow.run("duplicate with quorum does not prove the rows", on(serverFact.duplicateWithQuorumProvesNothing))
	slow.run("a part whose quorum was pending is discarded", on(serverFact.pendingQuorumIsDiscarded))
	slow.run("pinned/insert_quorum_parallel", on(serverFact.quorumsAreParallel))

	for form, query := range insertForms() {
		t.Run("the token ignores order, content and form/"+form, on(func(f serverFact) { f.tokenIgnoresTheRows(query) }))
		t.Run("a cut connection stores nothing/"+form, on(func(f serverFact) { f.cutConnectionStoresNothing(query) }))
	}
	t.Run("the token is kept for each table partition", on(serverFact.tokenIsKeptByPartition))
	t.Run("concurrent sends store one copy", on(serverFact.concurrentSendsAreSafe))
	t.Run("a large block with partitions and views is one in both forms", on(serverFact.largeBlockIsOne))
	t.Run("without Keeper retries a replica shows rows twice", on(serverFact.keeperRetriesPreventDoubles))
	for _, pin := range pinCases() {
		t.Run("pinned/"+pin.name, on(pin.check))
	}
	t.Run("only input() applies a default row by row", on(serverFact.nullIsNoDefault))
	t.Run("a String is parsed for JSON but not for Variant and Dynamic", on(serverFact.stringIsParsedForJSONOnly))
}

// create makes a table of ids, replicated on the first nodes.
func (f serverFact) create(nodes int, table, layout string) {
	f.Helper()
	for _, node := range f.cluster.Nodes[:nodes] {
		f.on(node, fmt.Sprintf("CREATE TABLE @.%s (id UInt64) ENGINE = %s", table, f.engine(table, layout)))
	}
}

// createView makes a view of @.local, and its target of the given name.
func (f serverFact) createView(nodes int, target, query string) {
	f.Helper()
	f.create(nodes, target, "ORDER BY id")
	view := testcluster.WithViewUUID(fmt.Sprintf("CREATE MATERIALIZED VIEW @.%s_view TO @.%[1]s AS %s", target, query))
	for _, node := range f.cluster.Nodes[:nodes] {
		f.on(node, view)
	}
}

func idBlock(ids ...uint64) proto.Input {
	return proto.Input{{Name: "id", Data: proto.ColUInt64(ids)}}
}

func idRange(n int) proto.Input {
	ids := make([]uint64, n)
	for i := range ids {
		ids[i] = uint64(i)
	}
	return idBlock(ids...)
}

// factInsert is an INSERT under a token, which is "token" unless given.
type factInsert struct {
	query      string
	block      proto.Input
	token      string
	quorum     string
	settings   map[string]string
	beforeData func() error
}

func (i factInsert) withDefaults() factInsert {
	for field, value := range map[*string]string{&i.query: plainInsert, &i.token: "token", &i.quorum: "0"} {
		if *field == "" {
			*field = value
		}
	}
	return i
}

// pinned sends as chute does: its own settings override those of the insert.
func (f serverFact) pinned(address string, i factInsert) (duplicate bool, err error) {
	i = i.withDefaults()
	node, err := deliver.ClickHouse{Settings: i.settings}.Dial(f.Context(), topology.Replica{Address: address})
	if err != nil {
		return false, err
	}
	defer node.Close()
	return node.Insert(f.Context(), deliver.Attempt{
		Block: &deliver.Block{Statement: chconn.Statement{Query: f.sql(i.query), Columns: i.block}}, Token: i.token, Quorum: i.quorum, BeforeData: i.beforeData,
	})
}

// unpinned sends with just enough settings to deduplicate, and those of the insert override them.
func (f serverFact) unpinned(address string, i factInsert) (duplicate bool, err error) {
	i = i.withDefaults()
	conn, err := chconn.Dial(f.Context(), address, chconn.Options{})
	if err != nil {
		return false, err
	}
	defer conn.Close()
	settings := map[string]string{
		"insert_deduplication_token": i.token, "insert_quorum": i.quorum, "async_insert": "0", "deduplicate_insert_select": "enable_even_for_bad_queries",
		"deduplicate_blocks_in_dependent_materialized_views": "1",
	}
	maps.Copy(settings, i.settings)
	return conn.Insert(f.Context(), chconn.Insert{Query: f.sql(i.query), Block: i.block, Settings: chconn.Settings{IfKnown: settings}, BeforeData: i.beforeData})
}

// store sends as chute does, and checks whether the answer is "duplicate".
func (f serverFact) store(node *testcluster.Node, i factInsert, wantDuplicate bool) {
	f.Helper()
	if duplicate, err := f.pinned(node.DirectAddress(), i); err != nil || duplicate != wantDuplicate {
		f.Fatalf("on %s, %s: duplicate is %t, not %t; error %v", node.Name(), i.query, duplicate, wantDuplicate, err)
	}
}

// insertUnchecked sends a block of other types than the header's, which chute's own client would refuse.
func (f serverFact) insertUnchecked(query string, block proto.Input) error {
	f.Helper()
	client, err := ch.Dial(f.Context(), ch.Options{Address: f.cluster.Nodes[0].DirectAddress()})
	f.must(err)
	defer func() { _ = client.Close() }()
	return client.Do(f.Context(), ch.Query{Body: f.sql(query), Input: block})
}

func (f serverFact) hasSetting(name string) bool {
	return f.query("SELECT count() FROM system.settings WHERE name = '"+name+"'") == "1"
}

// seesRemoteDuplicates is false for the versions that call a block a duplicate only if they hold its part.
func (f serverFact) seesRemoteDuplicates() bool { return f.version() == testcluster.Newest }

func (f serverFact) nullIsNoDefault() {
	f.query("CREATE TABLE @.local (id UInt64, n UInt64 DEFAULT id * 2) ENGINE = MergeTree ORDER BY id")
	row := func(id uint64) proto.Input {
		null := new(proto.ColUInt64).Nullable()
		null.Append(proto.Null[uint64]())
		return append(idBlock(id), proto.InputColumn{Name: "n", Data: null})
	}
	node := f.cluster.Nodes[0]
	want, err := "(1,0),(2,4)", f.insertUnchecked("INSERT INTO @.local (id, n) VALUES", row(1))
	if f.version() == testcluster.Oldest && ch.IsErr(err, proto.ErrTypeMismatch) { // it casts no block
		want, err = "(2,4)", nil
	}
	f.must(err)
	f.store(node, factInsert{query: "INSERT INTO @.local (id, n) SELECT * FROM input('id UInt64, n Nullable(UInt64)') FORMAT Native", block: row(2)}, false)
	f.expect("SELECT id, n FROM @.local ORDER BY id FORMAT Values", want)
}

func (f serverFact) stringIsParsedForJSONOnly() {
	if !hasType(f.version(), "JSON") {
		f.Skip("JSON is refused at start on this version")
	}
	f.query("CREATE TABLE @.local (j JSON, v Variant(String, Array(UInt8)), d Dynamic) ENGINE = MergeTree ORDER BY ()")
	var block proto.Input
	for name, text := range map[string]string{"j": `{"a":[1]}`, "v": "[1]", "d": "[1]"} {
		column := new(proto.ColStr)
		column.Append(text)
		block = append(block, proto.InputColumn{Name: name, Data: column})
	}
	names := strings.Join([]string{block[0].Name, block[1].Name, block[2].Name}, ", ")
	f.must(f.insertUnchecked("INSERT INTO @.local ("+names+") VALUES", block))
	f.expect("SELECT dynamicType(j.a), variantType(v), dynamicType(d) FROM @.local", "Array(Nullable(Int64))\tString\tString")
}
