package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"reflect"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

// The SASL mechanisms, as brokers name them.
const (
	Plain       = "PLAIN"
	ScramSHA256 = "SCRAM-SHA-256"
	ScramSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	MSKIAM      = "AWS_MSK_IAM"
)

// Security says how connections are protected. The zero value is plain text without a login.
type Security struct {
	TLS  *tlsconn.Options
	SASL SASL
}

// SASL says how to log in.
type SASL struct {
	Mechanism string // empty for no login
	User      string
	Password  secret.Text
	OAuth     OAuth
}

// ExposesLogin reports whether someone who reads the traffic to the brokers could log in with what they saw.
func (s Security) ExposesLogin() bool {
	m := s.SASL.Mechanism
	return s.TLS == nil && (m == Plain || m == OAuthBearer || m == MSKIAM)
}

// CanRotateTo reports whether next differs in no more than secrets and certificates.
// It must stand for the same principal, since open connections keep theirs.
func (o Options) CanRotateTo(next Options) bool {
	return reflect.DeepEqual(o.withoutSecrets(), next.withoutSecrets())
}

func (o Options) withoutSecrets() Options {
	s := &o.Security
	s.SASL.Password, s.SASL.OAuth.ClientSecret, s.SASL.OAuth.TLS = "", "", nil
	if t := s.TLS; t != nil {
		s.TLS = &tlsconn.Options{Certificate: secret.Text(t.Subject()), ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	}
	return o
}

// credentials are what the next connection or login uses.
type credentials struct {
	tls   *tls.Config    // nil for plain text
	login sasl.Mechanism // nil for none
}

// Rotate has new connections and logins use s, those of members and readers too.
// The client's options must be able to rotate to it. After an error nothing has changed.
func (c *Client) Rotate(s Security) (err error) {
	var next credentials
	if s.TLS != nil {
		if next.tls, err = s.TLS.Config(); err != nil {
			return err
		}
	}
	if next.login, err = s.SASL.mechanism(); err != nil {
		return err
	}
	c.credentials.Store(&next)
	return nil
}

func (s SASL) mechanism() (sasl.Mechanism, error) {
	switch password := string(s.Password); s.Mechanism {
	case "":
		return nil, nil
	case Plain:
		return plain.Auth{User: s.User, Pass: password}.AsMechanism(), nil
	case ScramSHA256:
		return scram.Auth{User: s.User, Pass: password}.AsSha256Mechanism(), nil
	case ScramSHA512:
		return scram.Auth{User: s.User, Pass: password}.AsSha512Mechanism(), nil
	case OAuthBearer:
		return s.OAuth.mechanism()
	case MSKIAM:
		return iamMechanism(), nil
	default:
		return nil, fmt.Errorf("unknown SASL mechanism %q", s.Mechanism)
	}
}

func (c *Client) securityOptions() []kgo.Opt {
	options := []kgo.Opt{kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		return tlsconn.Dial(ctx, net.Dialer{Timeout: dialTimeout}, address, c.credentials.Load().tls)
	})}
	if c.options.Security.SASL.Mechanism != "" {
		options = append(options, kgo.SASL(currentLogin{c}))
	}
	return options
}

// currentLogin follows a client's rotations.
type currentLogin struct{ client *Client }

func (l currentLogin) Name() string { return l.client.options.Security.SASL.Mechanism }

func (l currentLogin) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := l.client.credentials.Load().login.Authenticate(ctx, host)
	if err != nil {
		return nil, nil, fmt.Errorf("log in by %s: %w", l.Name(), err)
	}
	return session, first, nil
}
