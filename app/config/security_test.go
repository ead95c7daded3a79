package config

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
	"github.com/chute-ingest/chute/topology"
)

// inFolderOfSecrets returns the client's certificate.
func inFolderOfSecrets(t *testing.T) (ca string, client certs.Pair) {
	t.Chdir(t.TempDir())
	t.Setenv("CLICKHOUSE_PASSWORD", "hunter2")
	authority := certs.NewAuthority("ca")
	client = authority.Issue("chute")
	for name, text := range map[string]string{
		"ca.pem": authority.Certificate, "chute.pem": client.Certificate, "chute.key": client.Key,
		"windows.pem": "\uFEFF" + strings.ReplaceAll(client.Key+client.Certificate, "\n", "\r\n"),
		"other.key":   authority.Key, "locked.key": "-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n",
		"kafka-password": "hunter2\n", "client-secret": "hunter2\r\n", "empty": "\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return authority.Certificate, client
}

func withKafka(more string) string {
	return clickHouseSection + pipeline + "kafka:\n  brokers: k\n  " + more
}

func TestTLSIsOnOrOffOnlyWhenTheFileSaysSo(t *testing.T) {
	for text, want := range map[string]*tlsconn.Options{
		"": nil, "tls: false": nil, "tls: Off": nil, "tls: true": {}, "tls: {}": {}, "tls:\n    ca_file:": {},
		"tls: {server_name: a.b, insecure_skip_verify: yes}": {ServerName: "a.b", InsecureSkipVerify: true},
	} {
		k := mustParse(t, withKafka(text)).Kafka
		assertEqual(t, k.Security.TLS, want)
		assertEqual(t, k.Brokers[0] == "k:9093", want != nil)
	}
}

func TestFilesOfSecretsAreReadAndNeverPrinted(t *testing.T) {
	ca, client := inFolderOfSecrets(t)
	c := mustParse(t, pipeline+`
kafka:
  brokers: k
  rack: eu-1a
  sasl:
    mechanism: OAuthBearer
    oauth: {token_url: "https://login/t", client_id: id, client_secret_file: client-secret, scopes: "a, b", parameters: {audience: x}, extensions: {pool: y}, tls: true}
  tls: {ca_file: ca.pem, cert_file: chute.pem, key_file: chute.key}
clickhouse: {addresses: c, password: hunter2, tls: {cert_file: windows.pem, key_file: windows.pem}}
schema_registry: {url: "https://r", password_file: kafka-password, tls: {ca_file: ca.pem}}`)
	pem := func(text string) secret.Text { return secret.Text(strings.TrimSpace(text)) }
	assertEqual(t, c.Kafka.Rack, "eu-1a")
	assertEqual(t, c.Kafka.Security, kafka.Security{
		TLS: &tlsconn.Options{CA: pem(ca), Certificate: pem(client.Certificate), Key: pem(client.Key)},
		SASL: kafka.SASL{Mechanism: kafka.OAuthBearer, OAuth: kafka.OAuth{
			TokenURL: "https://login/t", ClientID: "id", ClientSecret: "hunter2", Scopes: []string{"a", "b"},
			Parameters: map[string]string{"audience": "x"}, Extensions: map[string]string{"pool": "y"}, TLS: &tlsconn.Options{},
		}},
	})
	assertEqual(t, c.ClickHouse.TLS.Subject(), "CN=chute")
	assertEqual(t, c.SchemaRegistry, SchemaRegistry{URL: "https://r", Password: "hunter2", TLS: &tlsconn.Options{CA: pem(ca)}})

	var printed strings.Builder
	for _, options := range []any{c, c.Kafka.Security.TLS, c.ClickHouse.TLS} {
		fmt.Fprintf(&printed, "%v %+[1]v %#[1]v %[1]s %[1]q", options)
		slog.New(slog.NewTextHandler(&printed, nil)).Info("", "options", options)
		if err := json.NewEncoder(&printed).Encode(options); err != nil {
			t.Fatal(err)
		}
	}
	if text := printed.String(); strings.Contains(text, "hunter2") || strings.Contains(text, "PRIVATE KEY") {
		t.Errorf("a secret is printed:\n%s", text)
	}
}

func TestMechanismsAsPeopleSpellThem(t *testing.T) {
	for text, want := range map[string]string{
		"scram-sha-512, user: u, password: p": kafka.ScramSHA512, "SCRAM_SHA256, user: u, password: p": kafka.ScramSHA256,
		"plain, user: u, password: p, allow_plaintext: true": kafka.Plain, "aws-msk-iam, allow_plaintext: true": kafka.MSKIAM,
	} {
		assertEqual(t, mustParse(t, withKafka("sasl: {mechanism: "+text+"}")).Kafka.Security.SASL.Mechanism, want)
	}
}

func TestATokenFileIsKeptAsAPath(t *testing.T) {
	inFolderOfSecrets(t)
	c, err := parse(filepath.Join("conf", "f"), []byte(withKafka("tls: true\n  sasl: {mechanism: oauthbearer, oauth: {token_file: ../client-secret}}")))
	if err != nil {
		t.Fatal(err)
	}
	assertEqual(t, c.Kafka.Security.SASL.OAuth, kafka.OAuth{TokenFile: "client-secret"})
}

func TestFaultsOfSecurityNameTheCauseAndNoSecret(t *testing.T) {
	inFolderOfSecrets(t)
	t.Setenv("NOTHING", "")
	login := func(keys string) string { return withKafka("tls: true\n  sasl: {" + keys + "}") }
	oauth := func(keys string) string { return login("mechanism: oauthbearer, oauth: {" + keys + "}") }
	const client = "client_id: a, client_secret: hunter2"
	for text, want := range map[string]string{
		withKafka("tls:"):                                                       "kafka.tls: has no value",
		withKafka("tls: null"):                                                  "kafka.tls: has no value",
		withKafka("tls: ${NOTHING}"):                                            "kafka.tls: is empty",
		withKafka("tls: ca.pem"):                                                "must be true or false",
		withKafka("tls: {ca_file: empty}"):                                      "ca_file: names an empty file",
		withKafka("tls: {ca_file: kafka-password}"):                             "ca_file holds no certificate",
		withKafka("tls: {cert_file: chute.pem}"):                                "needs both cert_file and key_file",
		withKafka("tls: {cert_file: chute.key, key_file: chute.pem}"):           "cert_file holds no certificate",
		withKafka("tls: {cert_file: chute.pem, key_file: chute.pem}"):           "key_file holds no private key",
		withKafka("tls: {cert_file: chute.pem, key_file: other.key}"):           "is not the key of",
		withKafka("tls: {cert_file: chute.pem, key_file: locked.key}"):          "key_file is encrypted",
		withKafka("tls: {server_name: 'a:1'}"):                                  "without a port",
		withKafka("sasl: {mechanism: plain, user: u, password: hunter2}"):       "PLAIN would show the login",
		withKafka("sasl: {mechanism: aws_msk_iam}"):                             "AWS_MSK_IAM would show the login",
		withKafka("sasl: {mechanism: oauthbearer, oauth: {token_file: empty}}"): "OAUTHBEARER would show the login",
		login(""):                                                              "mechanism: is required",
		login("mechanism: gssapi"):                                             "must be one of: PLAIN",
		login("mechanism: plain, user: u"):                                     "needs password or password_file",
		login("mechanism: plain, user: u, password: ''"):                       "password: is empty",
		login("mechanism: aws_msk_iam, password: hunter2"):                     "password: has no use",
		login("mechanism: oauthbearer"):                                        "needs oauth",
		oauth("token_url: 'https://a', client_id: a"):                          "needs client_secret or",
		oauth("token_url: 'http://a', " + client):                              "would show the client secret",
		oauth("token_url: 'https://u:hunter2@a', " + client):                   "may not hold a login",
		oauth("token_file: absent"):                                            "token_file: cannot be read",
		oauth("token_file: empty, client_id: a"):                               "client_id: has no use with token_file",
		minimal + "schema_registry: {url: 'http://r', tls: true}":              "needs a URL that starts with https://",
		minimal + "schema_registry: {url: 'https://r, HTTP://s', tls: {}}":     "needs a URL that starts with https://",
		minimal + "schema_registry: {url: 'https://r', tls: false}":            "cannot be off",
		minimal + "schema_registry: {url: 'https://r,https://u:hunter2@s'}":    "may not hold a login",
		minimal + "topology: {hosts: {match: a, tls_name: b}}":                 "tls_name: needs clickhouse.tls",
		kafkaSection + pipeline + "clickhouse:\n  addresses: c\n  tls:":        "clickhouse.tls: has no value",
		kafkaSection + pipeline + "clickhouse: {addresses: c, tls: {port: 0}}": "must be a port",
	} {
		_, err := parse("f", []byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngot  %v\nwant only %s", text, err, want)
		}
	}
}

func TestWhereReplicasAreDialledUnderTLS(t *testing.T) {
	listed := topology.Cluster{Shards: []topology.Shard{{Number: 1, Replicas: []topology.Replica{{Host: "a:9000"}, {Host: "b:9001"}}}}}
	for _, c := range []struct{ clickhouse, topology, want string }{
		{"addresses: a", "", "[a:9000] a:9000 b:9001 map[] map[]"},
		{"addresses: a, tls: true", "", "[a:9440] a:9440 b:9001 map[] map[]"},
		{"addresses: 'lb:443', tls: true", "", "[lb:443] a:9440 b:9001 map[] map[]"},
		{"addresses: 'a:9000', tls: true", "", "[a:9000] a:9000 b:9001 map[] map[]"},
		{"addresses: a, tls: {port: 1}", "", "[a:1] a:1 b:1 map[] map[]"},
		{"addresses: x, tls: true", "hosts: [{match: a, address: x, tls_name: n}, {match: b, address: 'y:2'}]", "[x:9440] x:9440 y:2 map[x:9440:n] map[x:9440:n]"},
		{"addresses: a, tls: true", "hosts: {match: '*', tls_name: n}", "[a:9440] a:9440 b:9001 map[a:9440:n] map[a:9440:n b:9001:n]"},
		{"addresses: a, tls: true", "shards: {replicas: [{address: a, tls_name: n}, {address: 'b:9000'}]}", "[a:9440] a:9440 b:9000 map[a:9440:n] map[a:9440:n]"},
	} {
		cfg := mustParse(t, fmt.Sprintf("topology: {%s}\nclickhouse: {%s}\n", c.topology, c.clickhouse)+kafkaSection+pipeline)
		cluster, err := cfg.Topology.Apply(listed)
		if err != nil {
			t.Fatal(err)
		}
		given, replicas := cfg.ClickHouse.Addresses, cluster.Shards[0].Replicas
		assertEqual(t, fmt.Sprintf("%v %s %s %v %v", given, replicas[0].Address, replicas[1].Address, cfg.Topology.TLSNames(given), cluster.TLSNames()), c.want)
	}
}

func TestExamplesOfTheSecurityPageLoad(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readDoc(t, "security.md"), -1)
	if inFolderOfSecrets(t); len(blocks) == 0 {
		t.Error("there are no examples")
	}
	for _, block := range blocks {
		mustParse(t, block[1]+pipeline)
	}
}

func TestInitialOffsetFromAGroupOrATime(t *testing.T) {
	eight := InitialOffset{Time: time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)}
	for text, want := range map[string]InitialOffset{
		"{group: old}": {Group: "old"}, "{time: 2026-03-02T08:00:00Z}": eight, "{time: '2026-03-02 09:00:00+01:00'}": eight, "{time: 2026-03-02t08:00:00z}": eight,
		"{time: 2026-03-02T09:00:00+0100}": eight, "{time: 2026-03-02T09:00:00+01}": eight,
	} {
		assertEqual(t, mustParse(t, minimal+"  initial_offset: "+text).Pipelines[0].InitialOffset, want)
	}
	for text, want := range map[string]string{
		"{}": "needs group or time", "{group: ''}": "is empty", "{time: 2026-03-02T08:00:00}": "with its zone", "{time: 2026-03-02}": "with its zone",
		"{group: a, time: 2026-03-02T08:00:00Z}": "cannot stand with group", "old": "must be one of",
		"{group: chute.p}": "the pipeline's own group", "{group: g}\n  group: g": "the pipeline's own group",
	} {
		if _, err := parse("f", []byte(minimal+"  initial_offset: "+text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
