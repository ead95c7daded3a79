package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
)

func TestRegistryOutageMeansWaiting(t *testing.T) {
	cluster := testcluster.New(t, withKfake(testcluster.Options{Shards: 1}))
	for _, c := range []struct {
		format string
		kind   sr.SchemaType
		// Two versions of the schema, and records with the ids 1, 2 and 3; the last two are of the second.
		schemas [2]string
		bodies  [3]string
	}{
		{"avro", sr.TypeAvro, [2]string{
			`{"type":"record","name":"Row","fields":[{"name":"id","type":"long"}]}`,
			`{"type":"record","name":"Row","fields":[{"name":"n","type":["null","int"],"default":null},{"name":"id","type":"long"}]}`,
		}, [3]string{"\x02", "\x02\x00\x04", "\x00\x06"}},
		{"protobuf", sr.TypeProtobuf, [2]string{
			`syntax = "proto3"; message Row { int64 id = 1; }`,
			`syntax = "proto3"; message Row { int64 id = 1; optional int32 n = 2; }`,
		}, [3]string{"\x00\x08\x01", "\x00\x08\x02\x10\x00", "\x00\x08\x03"}},
	} {
		t.Run(c.format, func(t *testing.T) {
			t.Parallel()
			s, fake := newScenario(t, cluster, 1), registryfake.New(t)
			s.createTables("id UInt64, n Int32 DEFAULT id * 2", "ORDER BY id", "id")
			first, second := fake.Register("rows-value", c.kind, c.schemas[0]), fake.Register("rows-value", c.kind, c.schemas[1])
			frame := func(id int, body string) string { return string(registryfake.Frame(id, []byte(body))) }

			fake.Fail(registryfake.Answer(http.StatusUnauthorized, ""))
			s.send(frame(first, c.bodies[0]))
			chute := s.start(keys{"pipeline.format": c.format, "schema_registry.url": fake.URL,
				"schema_registry.user": registryfake.User, "schema_registry.password": registryfake.Password})
			s.awaitWaiting(chute, "check the user")
			s.await("the outage to show in the metrics", func() bool {
				return s.metric(chute, "chute_errors_total", `class="registry"`) > 0 && s.metric(chute, "chute_lag_seconds") > 0
			})
			fake.Fail(nil)
			s.awaitCommitted()

			fake.Fail(registryfake.HangUp)
			s.send(frame(second, c.bodies[1]), frame(999, c.bodies[0]), frame(second, c.bodies[2]))
			s.awaitWaiting(chute, "EOF")
			if committed, letters := s.committed(), s.deadLetters(); committed != 1 || len(letters) > 0 {
				t.Errorf("in the outage, %d records are committed and %d dead-lettered", committed, len(letters))
			}
			fake.Fail(nil)
			s.awaitCommitted()

			s.expect("SELECT groupArray((id, n)) FROM (SELECT * FROM @.local ORDER BY id)", "[(1,2),(2,0),(3,6)]")
			if letters := s.deadLetters(); len(letters) != 1 || letters[0][""] != frame(999, c.bodies[0]) {
				t.Errorf("the dead letters are %q", letters)
			}
			if strings.Contains(chute.Log(), registryfake.Password) {
				t.Errorf("the log holds the password:\n%s", chute.Log())
			}
		})
	}
}
