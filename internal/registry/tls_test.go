package registry

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

func TestProbeOverTLS(t *testing.T) {
	authority := certs.NewAuthority("ca")
	client := authority.Issue("chute")
	mutual := &tlsconn.Options{CA: secret.Text(authority.Certificate), Certificate: secret.Text(client.Certificate), Key: secret.Text(client.Key)}
	secured, plain := registryfake.NewTLS(t, authority.Server(true, "127.0.0.1")), registryfake.New(t)
	probe := func(url string, password secret.Text, o *tlsconn.Options, want string) {
		t.Helper()
		c, err := New(Options{URL: url, User: registryfake.User, Password: password, TLS: o})
		if err == nil {
			err = c.Probe(t.Context())
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, string(password)) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	probe(secured.URL, registryfake.Password, mutual, "<nil>")
	probe(secured.URL, "hunter2", mutual, "401 Unauthorized")
	probe(secured.URL, registryfake.Password, nil, "tls.ca_file")
	probe(secured.URL, registryfake.Password, &tlsconn.Options{CA: mutual.CA, ServerName: "a.example"}, "tls.server_name")
	probe(strings.Replace(secured.URL, "https", "http", 1), registryfake.Password, nil, "if this port expects TLS")
	probe(strings.Replace(plain.URL, "http", "https", 1), registryfake.Password, mutual, "does not speak TLS")

	secured.Fail(registryfake.Answer(http.StatusForbidden, ""))
	probe(secured.URL, registryfake.Password, mutual, "<nil>")
	secured.Fail(http.RedirectHandler(plain.URL, http.StatusTemporaryRedirect).ServeHTTP)
	probe(secured.URL, registryfake.Password, mutual, "redirects from https to http")
	if n := plain.Requests(); n > 0 {
		t.Errorf("%d requests have gone out in plain text", n)
	}
}
