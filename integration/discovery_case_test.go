package integration

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
	"github.com/chute-ingest/chute/topology/catalog"
)

const (
	discoveryPassword = "s3cret"
	discoveryStore    = "MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 100"
)

// discoveryUser may read the four system tables that discovery needs, and has the given grants.
func discoveryUser(name string, grants ...string) testcluster.User {
	for _, table := range []string{"clusters", "replicas", "macros", "merge_tree_settings"} {
		grants = append(grants, "GRANT SELECT ON system."+table)
	}
	return testcluster.User{Name: name, Password: discoveryPassword, Grants: grants, Settings: map[string]string{"session_timezone": "Asia/Tokyo"}}
}

// discoveryCase is one subtest's database, for which @ stands in statements and messages.
type discoveryCase struct {
	*testing.T
	cluster  *testcluster.Cluster
	database string
	options  catalog.Options // for the table @.d, through the first node
}

func discoveryRun(t *testing.T, c *testcluster.Cluster, database string, test func(*discoveryCase)) {
	t.Run(database, func(t *testing.T) {
		c.MustExec(t, "CREATE DATABASE "+database)
		test(&discoveryCase{T: t, cluster: c, database: database, options: catalog.Options{
			Addresses:  c.Addresses()[:1],
			Connection: chconn.Options{User: "viewer", Password: discoveryPassword},
			Table:      database + ".d",
		}})
	})
}

func (d *discoveryCase) expand(text string) string { return strings.ReplaceAll(text, "@", d.database) }

func (d *discoveryCase) exec(statements ...string) {
	d.Helper()
	for i := range d.cluster.Nodes {
		d.execOn(i, statements...)
	}
}

func (d *discoveryCase) execOn(node int, statements ...string) {
	d.Helper()
	for _, statement := range statements {
		d.cluster.Nodes[node].MustExec(d, d.expand(statement))
	}
}

// create makes @.l on every node, and @.d over it on the first.
func (d *discoveryCase) create(engine, cluster string) {
	d.Helper()
	d.exec("CREATE TABLE @.l (id UInt64) ENGINE = " + engine)
	d.execOn(0, "CREATE TABLE @.d AS @.l ENGINE = Distributed('"+cluster+"', @, l, id)")
}

// discover asks again when a loaded machine made a node miss its timeout, unless
// that is the wanted error.
func (d *discoveryCase) discover(wanted string) (target *catalog.Target, err error) {
	const timeout = "no answer within"
	testcluster.Eventually(d, func() error {
		target, err = catalog.Discover(d.Context(), d.options)
		if text := fmt.Sprint(err); strings.Contains(text, timeout) && !strings.Contains(text, d.expand(wanted)) {
			return err
		}
		return nil
	})
	return target, err
}

func (d *discoveryCase) target() *catalog.Target {
	d.Helper()
	target, err := d.discover("<nil>")
	if err != nil {
		d.Fatal(err)
	}
	return target
}

func (d *discoveryCase) fails(refusal bool, want string) error {
	d.Helper()
	_, err := d.discover(want)
	if _, refused := errors.AsType[*catalog.Refusal](err); err == nil || refused != refusal || !strings.Contains(err.Error(), d.expand(want)) {
		d.Fatalf("got %v (refusal: %t)\nwant %s (refusal: %t)", err, refused, d.expand(want), refusal)
	}
	return err
}

func (d *discoveryCase) refused(want string) { d.Helper(); _ = d.fails(true, want) }

func (d *discoveryCase) waits(want string) { d.Helper(); _ = d.fails(false, want) }

func (d *discoveryCase) equal(got, want any) {
	d.Helper()
	if !reflect.DeepEqual(got, want) {
		d.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func (d *discoveryCase) tables(names ...string) (tables []chsql.Table) {
	for _, name := range names {
		tables = append(tables, chsql.Table{Database: d.database, Name: name})
	}
	return tables
}

// provenBy says, for each node in turn, whether it passes as the shard.
func (d *discoveryCase) provenBy(shard topology.Shard) (proven []bool) {
	for _, address := range d.cluster.Addresses() {
		conn, err := chconn.Dial(d.Context(), address, d.options.Connection)
		if err != nil {
			d.Fatal(err)
		}
		err = shard.Identity.Prove(d.Context(), conn)
		conn.Close()
		if err != nil && !strings.Contains(err.Error(), "not of this shard") {
			d.Fatal(err)
		}
		proven = append(proven, err == nil)
	}
	return proven
}
