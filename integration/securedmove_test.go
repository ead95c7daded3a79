package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chute-ingest/chute/app/audit"
	"github.com/chute-ingest/chute/integration/testcluster/certs"
)

// loginAs makes a Kafka user with the ACLs of some documented blocks, for the
// pipeline "moved", and returns the keys that log in to both clusters by that name.
func (e *estate) loginAs(s *scenario, user string, blocks ...int) keys {
	s.must(e.broker.SetPassword(s.Context(), user, planted+"-"+user))
	for _, block := range blocks {
		e.allow(s.T, user, strings.ReplaceAll(documentedBlocks(s.T, "sh")[block], "events", s.name))
	}
	return keys{"clickhouse.user": user, "kafka.sasl.user": user, "kafka.sasl.password_file": e.write(s.T, user, planted+"-"+user)}
}

func (e *estate) moveInAndAudit(t *testing.T) {
	s := e.named(t, "moved")
	s.createTables(withOrigin, "ORDER BY id", "id")
	mover, auditor := e.loginAs(s, "mover", aclsToRun, aclsToTakeOver), e.loginAs(s, "auditor", aclsToAudit)
	s.produce(100)
	s.commitAs("clickhouse-moved", 5, 5, 5, 5)
	for _, shard := range e.cluster.Shards {
		shard[0].MustExec(t, s.sql(fmt.Sprintf("INSERT INTO @.local SELECT number, number %% 4, intDiv(number, 4) FROM numbers(20) WHERE number %% 2 = %d", shard[0].Shard)))
	}
	chute := s.start(e.access, mover, keys{"pipeline.initial_offset.group": "clickhouse-moved"})
	s.awaitCommitted()
	s.stop(chute)

	// The right to ask the old group may go after the move.
	s.produce(20)
	chute = s.start(e.access, mover, keys{"pipeline.initial_offset.group": "forbidden"})
	s.awaitCommitted()
	s.stop(chute)

	// An instance that cannot start still learns the lag from Kafka.
	s.produceAged(40)
	chute = s.start(e.access, mover, keys{"clickhouse.tls.ca_file": e.write(t, "other.pem", certs.NewAuthority("other").Certificate)})
	s.awaitGrowingLag(chute, 40)
	s.awaitWaiting(chute, "unknown authority")
	text, status := s.statusOf(chute)
	expectEqual(t, status, 1)
	s.expectText(text, "unknown authority")
	expectNoSecret(t, text)
	s.expectDiscreet(chute)
	chute.Kill()

	// A start from now skips those 40, which the audit must miss.
	s.deleteGroup(s.groupName())
	since := time.Now().Format(time.RFC3339Nano)
	s.produce(20)
	s.start(e.access, mover, keys{"pipeline.initial_offset.time": since})
	s.awaitCommitted()
	report := s.audit(s.config(e.access, auditor), 1)
	expectEqual(t, report.Records, audit.Counts{Stored: 140, Missing: 40})
	expectEqual(t, report.Misplaced, 0)
}
