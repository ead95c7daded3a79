package integration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func (c *replicaCase) tooManyParts() {
	c.createLocal("ORDER BY id SETTINGS parts_to_throw_insert = 10, parts_to_delay_insert = 10")
	c.createFront("local", "plain")
	c.exec("SYSTEM STOP MERGES @.local")
	chute := c.launch(keys{"pipeline.batch.max_wait": "50ms"})
	stop := c.stream()
	c.awaitWaiting(chute, "Too many parts")
	c.await("repeated attempts", func() bool { return c.metric(chute, "chute_insert_errors_total", `class="wait"`) >= 5 })
	stop()
	c.exec("SYSTEM START MERGES @.local")
	c.verifyAll()
	c.expectReadersSpared(chute, c.cluster.Shards)
}

func (c *replicaCase) tableIsMissing() {
	c.produce(100)
	chute := c.launch()
	c.awaitWaiting(chute, c.name+".events")
	c.expectHeldBack(0)
	c.createSimple()
	c.verifyAll()

	c.exec("RENAME TABLE @.local TO @.away")
	c.produce(100)
	c.awaitWaiting(chute, c.name+".local")
	c.await("repeated attempts", func() bool { return c.metric(chute, "chute_insert_errors_total", `class="needs_operator"`) >= 5 })
	c.expectHeldBack(100)
	c.exec("RENAME TABLE @.away TO @.local")
	c.verifyAll()
	c.expectVia(c.cluster.Nodes[0])
}

func (c *replicaCase) quotedRowIsHidden() {
	c.createSimple()
	c.exec("CREATE TABLE @.parsed (n UInt64) ENGINE = "+c.engine("parsed", "ORDER BY n"),
		"CREATE MATERIALIZED VIEW @.parsed_view TO @.parsed AS SELECT toUInt64(text) AS n FROM @.local")
	const secret = "private-words"
	c.produced.Add(1)
	c.send(`{"id":0,"text":"` + secret + `"}`)
	chute := c.launch()
	c.awaitWaiting(chute, "CANNOT_PARSE_TEXT")
	// By then the first replica is shown with its fault.
	c.await("repeated attempts", func() bool { return c.metric(chute, "chute_insert_errors_total") >= 4 })
	if !strings.Contains(c.cluster.Nodes[0].Log(), secret) {
		c.Error("the server's error does not quote the row")
	}
	for _, page := range []string{"/status", "/metrics"} {
		if body, err := chute.Get(c.Context(), page); err != nil || strings.Contains(body, secret) {
			c.Errorf("%s: %v, %s", page, err, body)
		}
	}
	c.expectHeldBack(0)
	c.exec("DROP TABLE @.parsed_view")
	c.verifyAll()
	if strings.Contains(chute.Log(), secret) {
		c.Error("the log quotes the row")
	}
}

// grantee is a user and the database of the same name, which has to be known
// before the servers start.
type grantee string

func newGrantee(stem string) grantee { return grantee(fmt.Sprint(stem, scenarios.Add(1))) }

// leastUser has the grants that docs/security.md lists, table by table.
func (g grantee) leastUser(views bool) testcluster.User {
	grants := []string{
		"INSERT ON @.local", "SHOW TABLES, SHOW COLUMNS ON @.events", "SYSTEM SYNC REPLICA ON @.local", "CREATE TEMPORARY TABLE ON *.*",
		"SELECT ON system.clusters", "SELECT ON system.replicas", "SELECT ON system.macros", "SELECT ON system.merge_tree_settings",
	}
	if views {
		grants = append(grants, "SELECT ON @.local", "SHOW TABLES, SHOW COLUMNS ON @.counts_view",
			"SHOW TABLES, SHOW COLUMNS ON @.counts", "SYSTEM SYNC REPLICA ON @.counts")
	}
	user := testcluster.User{Name: string(g), Password: "password"}
	for _, grant := range grants {
		user.Grants = append(user.Grants, "GRANT "+strings.ReplaceAll(grant, "@", string(g)))
	}
	return user
}

// userWithoutInsert can see the tables all the same.
func (g grantee) userWithoutInsert() testcluster.User {
	user := g.leastUser(true)
	user.Grants = slices.DeleteFunc(user.Grants, func(grant string) bool { return strings.Contains(grant, "INSERT") })
	return user
}

// moveTo puts the case in the grantee's database, and returns the keys to log in with.
func (c *replicaCase) moveTo(g grantee) keys {
	c.exec("DROP DATABASE @")
	c.name = string(g)
	c.exec("CREATE DATABASE @")
	c.must(c.broker.CreateTopic(c.Context(), c.name, c.partitions, nil))
	return keys{"clickhouse.user": string(g), "clickhouse.password": "password"}
}

// Two replicas and a lost acknowledgement bring out every query that delivery makes.
func (c *replicaCase) leastGrantsSuffice(g grantee, views bool) {
	login := c.moveTo(g)
	c.onPair()
	c.createLocal("ORDER BY id")
	if views {
		c.createCountingView("local")
	}
	for _, form := range []string{"plain", "select"} {
		c.createFront("local", form)
		chute := c.startOnWriters(login)
		c.loseAcknowledgement(chute)
		c.expect("SELECT argMax(form, id) FROM @.local", form)
		c.stop(chute)
		c.exec("DROP TABLE @.events")
	}
}

func (c *replicaCase) insertIsNotGranted(g grantee) {
	login := c.moveTo(g)
	c.createSimple()
	c.produce(100)
	chute := c.launch(login)
	c.awaitWaiting(chute, "INSERT")
	c.expectHeldBack(0)

	c.must(c.cluster.Nodes[0].SetUsers(c.Context(), g.leastUser(true)))
	c.verifyAll()
}
