package integration

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/chute-ingest/chute/app/check"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
)

// misstep is a working configuration with one thing wrong.
type misstep struct {
	// change sets keys; a nil value removes every key that starts with its name.
	change keys
	// acls are for the topic @. Unless given, they are the documented ones.
	acls string
	// want is in a fault of check, and in what run waits for unless ofRun is set.
	want, ofRun string
}

func (m misstep) applyTo(access keys) keys {
	changed := maps.Clone(access)
	for name, value := range m.change {
		if changed[name] = value; value == nil {
			maps.DeleteFunc(changed, func(key string, _ any) bool { return strings.HasPrefix(key, name) })
		}
	}
	return changed
}

func (s *scenario) expectFaultOfCheck(config, want string) {
	s.Helper()
	r := runCheck(s.T, config, 1)
	expectNoSecret(s.T, r.text)
	for _, f := range r.Pipelines[0].Findings {
		if text := strings.Join(append(append([]string{f.Message}, f.Details...), f.SQL...), "\n"); f.Level == check.Fault && strings.Contains(text, want) {
			return
		}
	}
	s.Errorf("no fault with %q in:\n%s", want, r.text)
}

func (s *scenario) expectRunToWait(config, want string) {
	s.Helper()
	chute := s.startWith(testcluster.ChuteOptions{Config: config})
	defer chute.Kill()
	s.awaitWaiting(chute, want)
	s.expectDiscreet(chute)
}

func (e *estate) nameTheirCause(t *testing.T) {
	e.named(t, "faults").createNumberedTables()
	stranger := certs.NewAuthority("stranger")
	strangers, wrong := e.write(t, "stranger.pem", stranger.Certificate+stranger.Key), e.write(t, "wrong", planted+"-wrong")
	registry, plainRegistry := registryfake.NewTLS(t, e.authority.Server(false, "127.0.0.1")), registryfake.New(t)
	schemaID := registry.Register("rows-value", sr.TypeAvro, `{"type":"record","name":"Row","fields":[{"name":"id","type":"long"}]}`)
	avro := func(change keys) keys {
		return misstep{change: change}.applyTo(keys{
			"pipeline.format": "avro", "schema_registry.url": registry.URL, "schema_registry.tls.ca_file": e.access["kafka.tls.ca_file"],
			"schema_registry.user": registryfake.User, "schema_registry.password": registryfake.Password,
		})
	}
	const (
		readTopic, readGroup = "acl --operation Read --topic @\n", "acl --operation Read --group chute.@\n"
		writeLetters         = "acl --operation Write --topic chute.@.dead-letters\n"
	)
	describe := strings.NewReplacer("Read", "Describe", "Write", "Describe").Replace

	// The cases mostly wait, so they all run at once.
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, m := range map[string]misstep{
		"kafka password":    {change: keys{"kafka.sasl.password_file": wrong}, want: "SASL_AUTHENTICATION_FAILED"},
		"kafka login":       {change: keys{"kafka.sasl": nil}, want: "is SASL missing"},
		"kafka authority":   {change: keys{"kafka.tls.ca_file": strangers}, want: "certificate signed by unknown authority"},
		"kafka name":        {change: keys{"kafka.tls.server_name": "other.example"}, want: "set tls.server_name"},
		"kafka certificate": {change: keys{"kafka.tls.cert_file": nil, "kafka.tls.key_file": nil}, want: "a client certificate that the server accepts"},
		"kafka plain port":  {change: keys{"kafka.brokers": e.broker.Address()}, want: "speak TLS"},
		"kafka open port":   {change: keys{"kafka.brokers": e.broker.Address(), "kafka.tls": nil}, want: "ILLEGAL_SASL_STATE"},
		"kafka TLS port":    {change: keys{"kafka.tls": nil}, want: "speaking to a tls endpoint"},
		"no ACL":            {acls: readGroup + writeLetters, want: "TOPIC_AUTHORIZATION_FAILED"},
		"no Read on topic":  {acls: describe(readTopic) + readGroup + writeLetters, want: "READ on topic @", ofRun: "TOPIC_AUTHORIZATION_FAILED"},
		"no Read on group":  {acls: readTopic + describe(readGroup) + writeLetters, want: "READ on group chute.@", ofRun: "GROUP_AUTHORIZATION_FAILED"},
		"no Write": {acls: readTopic + readGroup + describe(writeLetters), want: "WRITE on topic chute.@.dead-letters",
			ofRun: "chute.@.dead-letters: TOPIC_AUTHORIZATION_FAILED"},

		"clickhouse authority":   {change: keys{"clickhouse.tls.ca_file": strangers}, want: "certificate signed by unknown authority"},
		"clickhouse name":        {change: keys{"topology.hosts": nil}, want: "set tls.server_name"},
		"clickhouse certificate": {change: keys{"clickhouse.tls.cert_file": strangers, "clickhouse.tls.key_file": strangers}, want: "a client certificate that the server accepts"},
		"clickhouse TLS port":    {change: keys{"clickhouse.tls": nil, "topology.hosts": nil}, want: "if this port expects TLS"},
		"no INSERT":              {change: keys{"clickhouse.user": "looker"}, want: "GRANT INSERT ON", ofRun: "Not enough privileges"},

		"registry password":   {change: avro(keys{"schema_registry.password": planted}), want: "401 Unauthorized"},
		"registry authority":  {change: avro(keys{"schema_registry.tls": nil}), want: "certificate signed by unknown authority"},
		"registry name":       {change: avro(keys{"schema_registry.tls.server_name": "other.example"}), want: "set tls.server_name"},
		"registry plain port": {change: avro(keys{"schema_registry.url": strings.Replace(plainRegistry.URL, "http", "https", 1)}), want: "speak TLS"},
		"registry TLS port":   {change: avro(keys{"schema_registry.url": strings.Replace(registry.URL, "https", "http", 1), "schema_registry.tls": nil}), want: "if this port expects TLS"},
	} {
		topic := strings.ToLower(strings.ReplaceAll(name, " ", "_"))
		e.allow(t, "chute", strings.ReplaceAll(cmp.Or(m.acls, readTopic+readGroup+writeLetters), "@", topic))
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := &scenario{T: t, cluster: e.cluster, broker: e.broker, name: topic, partitions: 1}
				s.must(s.broker.CreateTopic(t.Context(), topic, 1, nil))
				s.must(s.broker.CreateTopic(t.Context(), "chute."+topic+".dead-letters", 1, nil))
				s.send(`{"id":1}`, string(registryfake.Frame(schemaID, []byte(planted))))
				base := misstep{change: keys{"clickhouse.user": "anything", "pipeline.table": "faults.events", "pipeline.initial_offset": "earliest"}}.applyTo(e.access)
				config := s.config(m.applyTo(base))
				s.expectFaultOfCheck(config, s.sql(m.want))
				s.expectRunToWait(config, s.sql(cmp.Or(m.ofRun, m.want)))
			})
		})
	}
}

// The engine may abort on a login that it refuses or cannot read, so it is started anew for each.
func TestClickHouseOverTLSWithAClusterThatListsThePlainPort(t *testing.T) {
	t.Parallel()
	cluster := testcluster.New(t, withKfake(testcluster.Options{Users: []testcluster.User{{Name: "ingest", Password: planted}}}))
	s, node := newScenario(t, cluster, 1), cluster.Nodes[0]
	s.createNumberedTables()
	address, err := node.ServeTLS(t.Context(), certs.NewAuthority("unknown"), false, "other.example")
	s.must(err)
	_, port, _ := net.SplitHostPort(address)
	access := keys{"clickhouse.addresses": address, "clickhouse.user": "ingest", "clickhouse.password": planted, "clickhouse.tls.insecure_skip_verify": true, "clickhouse.tls.port": port}
	runCheck(t, s.config(access), 0).expect(check.Advice, "security", "clickhouse.tls.insecure_skip_verify")

	s.produce(100)
	chute := s.start(access)
	s.verify()
	text, err := os.ReadFile(chute.ConfigPath())
	s.must(err)
	s.must(os.WriteFile(chute.ConfigPath(), append(text, "  pprof: true\n"...), 0o600))
	s.await("the refusal of a reload", func() bool { return strings.Contains(chute.Log(), "admin.pprof has changed") })
	s.stop(chute)

	for want, m := range map[string]misstep{
		"set clickhouse.tls.port":     {change: keys{"clickhouse.tls.port": nil}},
		"speak TLS":                   {change: keys{"clickhouse.addresses": node.Address()}},
		`user "ingest" cannot log in`: {change: keys{"clickhouse.password": planted + "-wrong"}},
	} {
		config := s.config(m.applyTo(access))
		s.must(chute.WriteConfig(config))
		testcluster.Eventually(t, func() error {
			s.must(node.Restart(t.Context()))
			output, err := exec.CommandContext(t.Context(), shared.Binary(t), "check", "--config", chute.ConfigPath()).CombinedOutput()
			report := strings.Join(strings.Fields(string(output)), " ")
			if expectNoSecret(t, report); err == nil || !strings.Contains(report, want) {
				return fmt.Errorf("want a fault with %q: %s", want, output)
			}
			return nil
		})
		s.must(node.Restart(t.Context()))
		failing := shared.Chute(t, testcluster.ChuteOptions{Config: config})
		s.await(want, func() bool { return strings.Contains(strings.ReplaceAll(failing.Log(), `\"`, `"`), want) })
		failing.Kill()
		expectNoSecret(t, failing.Log())
	}
}
