package tlsconn

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/internal/secret"
)

// greet serves one connection: it says hello, over TLS unless config is nil.
func greet(t *testing.T, config *tls.Config, greeting string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		conn := socket
		if config != nil {
			conn = tls.Server(socket, config)
		}
		if _, _ = io.WriteString(conn, greeting); greeting != "" {
			_, _ = io.Copy(io.Discard, socket) // an early close could reset the alert away
		}
	}()
	return listener.Addr().String()
}

func TestDialVerifiesAndNamesTheCause(t *testing.T) {
	const host, hello = "127.0.0.1", "hello"
	ours, theirs := certs.NewAuthority("ours"), certs.NewAuthority("theirs")
	ca := secret.Text(ours.Certificate)
	signedBy := func(a *certs.Authority) Options {
		pair := a.Issue("chute")
		return Options{CA: ca, Certificate: secret.Text(pair.Certificate), Key: secret.Text(pair.Key)}
	}
	version := func(most uint16) *tls.Config {
		config := ours.Server(true, host)
		config.MinVersion, config.MaxVersion = tls.VersionTLS10, most
		return config
	}
	for name, c := range map[string]struct {
		server   *tls.Config
		greeting string
		client   Options
		want     string
	}{
		"verified":                 {ours.Server(false, host), hello, Options{CA: ca}, hello},
		"by another name":          {ours.Server(false, "a.example"), hello, Options{CA: ca, ServerName: "a.example"}, hello},
		"unverified":               {theirs.Server(false, "a.example"), hello, Options{InsecureSkipVerify: true}, hello},
		"mutual":                   {ours.Server(true, host), hello, signedBy(ours), hello},
		"system roots":             {ours.Server(false, host), hello, Options{}, "tls.ca_file"},
		"another authority":        {theirs.Server(false, host), hello, Options{CA: ca}, "tls.ca_file"},
		"wrong name":               {ours.Server(false, "a.example"), hello, Options{CA: ca}, "tls.server_name"},
		"no certificate":           {ours.Server(true, host), hello, Options{CA: ca}, certificateAdvice},
		"no certificate, TLS 1.2":  {version(tls.VersionTLS12), hello, Options{CA: ca}, certificateAdvice},
		"a stranger's certificate": {ours.Server(true, host), hello, signedBy(theirs), certificateAdvice},
		"TLS 1.1":                  {version(tls.VersionTLS11), hello, signedBy(ours), "protocol version"},
		"plain port that answers":  {nil, hello, Options{CA: ca}, "does not speak TLS"},
		"plain port that hangs up": {nil, "", Options{CA: ca}, "does this port speak TLS?"},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := c.client.Config()
			if err != nil {
				t.Fatal(err)
			}
			got := make([]byte, len(hello))
			conn, err := Dial(t.Context(), net.Dialer{}, greet(t, c.server, c.greeting), config)
			if err == nil {
				defer conn.Close()
				_, err = io.ReadFull(conn, got)
			}
			if outcome := fmt.Sprintf("%s %v", got, err); !strings.Contains(outcome, c.want) {
				t.Errorf("got %s, want %s", outcome, c.want)
			}
		})
	}
}
