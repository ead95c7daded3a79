package testcluster

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
)

// BrokerSecurity describes a listener with TLS and SCRAM, whose users may do only what ACLs allow.
type BrokerSecurity struct {
	Server certs.Pair
	// ClientCA, if set, is the PEM of the authority that must have signed a client's certificate.
	ClientCA string
}

func (s *BrokerSecurity) properties(zooKeeper bool) map[string]string {
	const login, listener = "org.apache.kafka.common.security.scram.ScramLoginModule required;", "listener.name.sasl_ssl."
	properties := map[string]string{
		"authorizer.class.name":                     "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                               "User:ANONYMOUS",
		"sasl.enabled.mechanisms":                   "SCRAM-SHA-256,SCRAM-SHA-512",
		listener + "scram-sha-256.sasl.jaas.config": login,
		listener + "scram-sha-512.sasl.jaas.config": login,
		"ssl.keystore.type":                         "PEM",
		"ssl.keystore.key":                          s.Server.Key,
		"ssl.keystore.certificate.chain":            s.Server.Certificate,
	}
	if zooKeeper {
		properties["authorizer.class.name"] = "kafka.security.authorizer.AclAuthorizer"
	}
	if s.ClientCA != "" {
		properties["ssl.truststore.type"], properties["ssl.truststore.certificates"] = "PEM", s.ClientCA
		properties[listener+"ssl.client.auth"] = "required"
	}
	return properties
}

// SetPassword makes a SCRAM user, or changes its password, for both hash sizes.
// The broker learns of it a moment later.
func (b *Broker) SetPassword(ctx context.Context, user, password string) error {
	return b.Admin(func(admin *kadm.Client) error {
		for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
			change := []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}}
			if _, err := checked(admin.AlterUserSCRAMs(ctx, nil, change)); err != nil {
				return fmt.Errorf("set the password of %s: %w", user, err)
			}
		}
		return nil
	})
}

// Allow creates ACLs, and returns when the broker lists them all.
func (b *Broker) Allow(ctx context.Context, acls *kadm.ACLBuilder) error {
	return b.Admin(func(admin *kadm.Client) error {
		created, err := admin.CreateACLs(ctx, acls)
		for _, acl := range created {
			if acl.Err != nil {
				return fmt.Errorf("allow %s on %s: %w", acl.Operation, acl.Name, acl.Err)
			}
		}
		for listed := 0; err == nil && listed < len(created); {
			var described kadm.DescribeACLsResults
			described, err = admin.DescribeACLs(ctx, acls)
			listed = 0
			for _, result := range described {
				listed += len(result.Described)
			}
		}
		return err
	})
}
