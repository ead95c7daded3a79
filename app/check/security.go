package check

import (
	"context"
	"strings"

	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

// checkProtection warns of the settings that give up what TLS is for.
func (c *checker) checkProtection() {
	security := c.Kafka.Security
	unverified := func(section string, o *tlsconn.Options) {
		if o != nil && o.InsecureSkipVerify {
			c.noteUnverified(section)
		}
	}
	unverified("kafka", security.TLS)
	unverified("kafka.sasl.oauth", security.SASL.OAuth.TLS)
	unverified("clickhouse", c.Discovery.Connection.TLS)
	if security.ExposesLogin() || strings.HasPrefix(strings.ToLower(security.SASL.OAuth.TokenURL), "http:") {
		c.note(Advice, securitySubject, "under kafka.sasl.allow_plaintext, anyone who reads the traffic can log in to Kafka as chute: use TLS")
	}
}

func (c *checker) noteUnverified(section string) {
	c.note(Advice, securitySubject, "%s.tls.insecure_skip_verify lets anyone on the way pose as the server and read the login: set ca_file instead", section)
}

func (c *checker) checkRegistry(ctx context.Context) {
	if c.destination == nil || c.destination.Registry == nil {
		return
	}
	if c.destination.Registry.Unverified {
		c.noteUnverified("schema_registry")
	}
	if err := c.destination.Registry.Probe(ctx); err != nil {
		c.note(Fault, registrySubject, "%v", err)
	}
}

// checkACLs says nothing where all is well, as a broker need not tell what it would allow.
func (c *checker) checkACLs(ctx context.Context, client *kafka.Client) {
	switch missing, err := client.MissingACLs(ctx, c.Ingest.DeadLetterTopic); {
	case err != nil:
		c.note(Skipped, aclsSubject, "%v", err)
	case len(missing) > 0:
		c.add(Finding{Level: Fault, Subject: aclsSubject, Details: missing, Message: "chute's principal lacks " + count(len(missing), "ACL")})
	}
}
