package integration

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/ingest/ledger"
	"github.com/chute-ingest/chute/integration/dataset"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
)

// planted is part of every secret and of a payload.
const planted = "pl4nted"

// estate is Apache Kafka with mutual TLS, SCRAM and ACLs, and ClickHouse behind mutual TLS.
type estate struct {
	authority *certs.Authority
	dir       string
	broker    *testcluster.Broker
	cluster   *testcluster.Cluster
	// access is the configuration that reaches both.
	access keys
}

// documentedBlocks returns the code blocks of a language on the page about security.
func documentedBlocks(t *testing.T, language string) (blocks []string) {
	page, err := os.ReadFile("../docs/security.md")
	testcluster.Check(t, err)
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, block[1])
	}
	return blocks
}

// The code blocks of that page, by what they allow.
const (
	grantsToRun, grantsToAudit                           = 0, 3
	aclsToRun, aclsToReplay, aclsToTakeOver, aclsToAudit = 0, 1, 2, 3
)

// leastGrants are the documented ones, for the tables of a scenario.
func leastGrants(t *testing.T, block int, database string, replicated bool) (grants []string) {
	rename := strings.NewReplacer("analytics.events_local", database+".local", "analytics", database)
	for line := range strings.Lines(documentedBlocks(t, "sql")[block]) {
		if grant, _, _ := strings.Cut(line, " TO ingest;"); replicated || !strings.Contains(line, "if it is replicated") {
			grants = append(grants, rename.Replace(grant))
		}
	}
	return grants
}

// allow gives a user the ACLs of a script like the documented ones.
func (e *estate) allow(t *testing.T, user, script string) {
	for _, words := range regexp.MustCompile(`acl --operation (\w+) --(topic|group) (\S+)( --resource-pattern-type prefixed)?`).FindAllStringSubmatch(script, -1) {
		operation, err := kmsg.ParseACLOperation(words[1])
		testcluster.Check(t, err)
		acl := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		if words[2] == "topic" {
			acl.Topics(words[3])
		} else {
			acl.Groups(words[3])
		}
		if words[4] != "" {
			acl.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		testcluster.Check(t, e.broker.Allow(t.Context(), acl))
	}
}

func (e *estate) write(t *testing.T, name, text string) string {
	path := filepath.Join(e.dir, name)
	testcluster.Check(t, os.WriteFile(path+".new", []byte(text), 0o600))
	testcluster.Check(t, os.Rename(path+".new", path))
	return path
}

// issueClient writes, or renews, the one file that holds chute's certificate and key.
func (e *estate) issueClient(t *testing.T) string {
	pair := e.authority.Issue("chute")
	return e.write(t, "chute.pem", pair.Certificate+pair.Key)
}

func newEstate(t *testing.T) *estate {
	e := &estate{authority: certs.NewAuthority("estate"), dir: t.TempDir()}
	replicated := testcluster.CanReplicate(testcluster.DefaultVersion())
	const password = planted + "-clickhouse"
	moverGrants := leastGrants(t, grantsToRun, "moved", replicated)
	auditorGrants := slices.DeleteFunc(slices.Concat(moverGrants, leastGrants(t, grantsToAudit, "moved", replicated)),
		func(grant string) bool { return strings.Contains(grant, "INSERT") })
	options := testcluster.Options{
		Shards: 2,
		Users: []testcluster.User{
			{Name: "ingest", Password: password, Grants: leastGrants(t, grantsToRun, "events", replicated)},
			{Name: "mover", Password: password, Grants: moverGrants},
			{Name: "auditor", Password: password, Grants: auditorGrants},
			{Name: "anything", Password: password},
			{Name: "looker", Password: password, Grants: []string{"GRANT SELECT ON *.*"}},
			{Name: "narrow", Password: password, Grants: []string{
				"GRANT SHOW TABLES, SHOW COLUMNS, INSERT, SYSTEM SYNC REPLICA ON narrow.*", "GRANT SELECT(id) ON narrow.local", "GRANT SELECT(name, value, changed) ON system.merge_tree_settings",
				"GRANT SELECT ON system.clusters", "GRANT SELECT ON system.macros", "GRANT SELECT ON system.replicas",
			}},
		},
		Broker: testcluster.BrokerOptions{
			Kind:     testcluster.ApacheKafka,
			Security: &testcluster.BrokerSecurity{Server: e.authority.Issue("127.0.0.1"), ClientCA: e.authority.Certificate},
			Config:   map[string]string{"connections.max.reauth.ms": "4000"},
		},
	}
	if replicated {
		options.Keeper = testcluster.SharedKeeper
	}
	if replicated && fullSize() {
		options.Replicas = 2
	}
	e.cluster = testcluster.New(t, options)
	e.broker = e.cluster.Broker
	testcluster.Check(t, e.broker.SetPassword(t.Context(), "chute", planted+"-kafka"))

	// The cluster lists the plain ports, and each certificate holds only its node's name.
	var hosts []keys
	for _, node := range e.cluster.Nodes {
		address, err := node.ServeTLS(t.Context(), e.authority, true, node.Name()+".example")
		testcluster.Check(t, err)
		hosts = append(hosts, keys{"match": node.Address(), "address": address, "tls_name": node.Name() + ".example"})
	}
	ca, client := e.write(t, "ca.pem", e.authority.Certificate), e.issueClient(t)
	e.access = keys{
		"kafka.brokers": e.broker.SecureAddress(), "kafka.sasl.mechanism": "SCRAM-SHA-512", "kafka.sasl.user": "chute",
		"kafka.sasl.password_file": e.write(t, "password", planted+"-kafka\n"),
		"clickhouse.addresses":     hosts[0]["address"], "clickhouse.user": "ingest", "clickhouse.password": password, "topology.hosts": hosts,
	}
	for _, section := range []string{"kafka", "clickhouse"} {
		e.access[section+".tls.ca_file"], e.access[section+".tls.cert_file"], e.access[section+".tls.key_file"] = ca, client, client
	}
	return e
}

// named is newScenario for a name that grants and ACLs already hold.
func (e *estate) named(t *testing.T, name string) *scenario {
	s := &scenario{T: t, cluster: e.cluster, broker: e.broker, name: name, partitions: 4}
	s.exec("CREATE DATABASE @")
	s.must(s.broker.CreateTopic(t.Context(), name, s.partitions, nil))
	return s
}

func expectNoSecret(t *testing.T, text string) {
	t.Helper()
	basic := base64.StdEncoding.EncodeToString([]byte(registryfake.User + ":" + registryfake.Password))
	for _, secret := range []string{planted, "PRIVATE KEY", registryfake.Password, basic} {
		if strings.Contains(text, secret) {
			t.Errorf("%q shows in:\n%s", secret, text)
		}
	}
}

// expectDiscreet looks at all that an instance has shown.
func (s *scenario) expectDiscreet(chute *testcluster.Chute) {
	s.Helper()
	for _, path := range []string{"/", "/status", "/history", "/metrics", "/readyz"} {
		page, err := chute.Get(s.Context(), path)
		expectNoSecret(s.T, fmt.Sprint(page, err))
	}
	expectNoSecret(s.T, chute.Log())
}

func TestSecuredClusters(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	// It mostly waits, and must end before the flights freeze a shard.
	var beside sync.WaitGroup
	beside.Go(func() { t.Run("moving in", e.moveInAndAudit) })
	t.Run("faults", e.nameTheirCause)
	t.Run("grants on columns", e.acceptGrantsOnColumns)
	beside.Wait()
	t.Run("flights", e.carryTheFlights)
}

func (e *estate) acceptGrantsOnColumns(t *testing.T) {
	s := e.named(t, "narrow")
	s.createNumberedTables()
	s.exec("CREATE TABLE @.copy (id UInt64, text UInt8) ENGINE = "+s.engine("copy", "ORDER BY id"), "CREATE MATERIALIZED VIEW @.copier TO @.copy AS SELECT id, 1 AS text FROM @.local")
	narrow := keys{"clickhouse.user": "narrow", "clickhouse.password": planted + "-clickhouse"}
	runCheck(t, s.config(narrow), 0).expect(check.OK, "grants")
	s.produce(100)
	chute := s.start(narrow)
	s.verify()
	s.stop(chute)

	s.exec("CREATE MATERIALIZED VIEW @.second TO @.copy AS SELECT length(text) AS id FROM @.local")
	runCheck(t, s.config(narrow), 1).expect(check.Fault, "grants", "GRANT SELECT ON `narrow`.`local`")
}

func (e *estate) carryTheFlights(t *testing.T) {
	flights, err := dataset.Flights(t.Context())
	testcluster.Check(t, err)
	if !fullSize() {
		flights = flights.First(100_000)
	}
	s := e.named(t, "events")
	const key = "cityHash64(origin, date)"
	s.createTables(flights.Structure(), flights.Layout, key)
	s.exec("CREATE TABLE @.twin AS @.local ENGINE = Memory")
	e.allow(t, "chute", documentedBlocks(t, "sh")[aclsToRun])
	config := s.config(e.access, keys{"kafka.instance_id": "one", "kafka.session_timeout": "30s", "kafka.rack": "near", "pipeline.batch.max_wait": "1s"})
	command := func(stdin string, args ...string) string {
		t.Helper()
		out := runChuteCommand(t, config, stdin, args...)
		if out.status != 0 {
			t.Errorf("%s: exit status %d:\n%s%s", args, out.status, out.stdout, out.stderr)
		}
		return out.stdout + out.stderr
	}
	expectNoSecret(t, command("", "check"))
	chute := s.startWith(testcluster.ChuteOptions{Config: config})
	s.awaitCommitted()

	// The second shard keeps the first batch open until chute has been killed.
	for _, node := range e.cluster.Shards[1] {
		node.Freeze()
	}
	const malformed = `{"origin":"` + planted + `","delay":"` + planted + `"}`
	s.send(malformed)
	s.must(s.broker.ProduceValues(t.Context(), s.name, flights.Records))
	s.await("an open batch", func() bool {
		return slices.ContainsFunc(s.openIntents(), func(open *ledger.Intent) bool { return open.Range.End-open.Range.Start > 100 })
	})
	chute.Kill()
	for _, node := range e.cluster.Shards[1] {
		node.Thaw()
	}
	s.must(chute.Restart(t.Context()))
	s.must(flights.Insert(t.Context(), e.cluster.Nodes[0], s.name+".twin"))
	s.awaitCommitted()
	if letters := s.deadLetters(); len(letters) != 1 || letters[0][""] != malformed || !strings.Contains(chute.Log(), "replaying an open batch") {
		t.Errorf("want a replay and one dead letter, got %v", letters)
	}

	e.rotate(s, chute)
	few := flights.First(1000)
	s.must(s.broker.ProduceValues(t.Context(), s.name, few.Records))
	s.must(few.Insert(t.Context(), e.cluster.Nodes[0], s.name+".twin"))
	s.awaitCommitted()
	const digest = "SELECT count(), sum(cityHash64(toString(tuple(*)))) FROM @."
	for _, node := range e.cluster.Nodes {
		if len(e.cluster.Keepers) > 0 {
			testcluster.Eventually(t, func() error { return node.Exec(t.Context(), s.sql("SYSTEM SYNC REPLICA @.local LIGHTWEIGHT")) })
		}
		got, want := node.MustQuery(t, s.sql(digest+"local")), s.query(fmt.Sprintf("%stwin WHERE %s %% 2 = %d", digest, key, node.Shard))
		if t.Logf("%s holds %s", node.Name(), got); got != want {
			t.Errorf("%s should hold %s", node.Name(), want)
		}
	}
	s.expectDiscreet(chute)

	e.allow(t, "chute", documentedBlocks(t, "sh")[aclsToReplay])
	command("", "dead-letters")
	command("", "dead-letters", "replay")
	command(`{"origin":"SFO"}`, "explain")
	expectNoSecret(t, command("", "render"))
	expectNoSecret(t, command("", "check"))
}

// rotate renews the certificate, which must leave the member in place, and then the
// password twice: first in the file, then first on the broker.
func (e *estate) rotate(s *scenario, chute *testcluster.Chute) {
	member := func() (id string) {
		s.must(s.broker.Admin(func(admin *kadm.Client) error {
			groups, err := admin.DescribeGroups(s.Context(), "chute.events")
			for _, member := range groups["chute.events"].Members {
				id += member.MemberID
			}
			return err
		}))
		return id
	}
	awaitReloads := func(result string, n float64) {
		s.await("a reload that is "+result, func() bool { return s.metric(chute, "chute_config_reloads_total", `result="`+result+`"`) >= n })
	}
	before := member()
	e.issueClient(s.T)
	awaitReloads("applied", 1)
	e.write(s.T, "password", planted+"-next")
	s.await("the refusal of a password that the broker does not know yet", func() bool { return strings.Contains(chute.Log(), "SASL_AUTHENTICATION_FAILED") })
	awaitReloads("rejected", 1)
	if after := member(); after != before || before == "" {
		s.Errorf("the member was %q and is %q", before, after)
	}
	s.must(s.broker.SetPassword(s.Context(), "chute", planted+"-next"))
	s.await("the new password", func() bool {
		chute.Signal(syscall.SIGHUP)
		return strings.Count(chute.Log(), "use the new credentials") == 2
	})

	s.must(s.broker.SetPassword(s.Context(), "chute", planted+"-last"))
	s.awaitWaiting(chute, "SASL_AUTHENTICATION_FAILED")
	e.write(s.T, "password", planted+"-last")
}
