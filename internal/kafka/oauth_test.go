package kafka

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

// identityProvider grants numbered tokens for ten minutes, and repeats the secret in every failure.
type identityProvider struct {
	OAuth
	granted atomic.Int32
	down    atomic.Bool
}

func newIdentityProvider(t *testing.T) *identityProvider {
	p, authority := new(identityProvider), certs.NewAuthority("ca")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, password, inHeader := r.BasicAuth()
		if !inHeader {
			id, password = r.FormValue("client_id"), r.FormValue("client_secret")
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/token", http.StatusTemporaryRedirect)
		case r.URL.Path == "/page":
			fmt.Fprint(w, password)
		case p.down.Load():
			w.WriteHeader(http.StatusBadGateway)
			fmt.Fprintf(w, `{"error":%q}`, password)
		case fmt.Sprint(id, password, r.FormValue("grant_type"), r.FormValue("scope"), r.FormValue("audience")) != "chuteplantedclient_credentialsa bkafka":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, password)
		default:
			fmt.Fprintf(w, `{"access_token":"planted-%d","token_type":"Bearer","expires_in":600}`, p.granted.Add(1))
		}
	}))
	server.TLS = authority.Server(false, "127.0.0.1")
	server.StartTLS()
	t.Cleanup(server.Close)
	p.OAuth = OAuth{
		TokenURL: server.URL + "/token?key=planted", ClientID: "chute", ClientSecret: "planted", Scopes: []string{"a", "b"},
		Parameters: map[string]string{"audience": "kafka"}, TLS: &tlsconn.Options{CA: secret.Text(authority.Certificate)},
		Extensions: map[string]string{"pool": "p"},
	}
	return p
}

func bearing(o OAuth) Security { return Security{SASL: SASL{Mechanism: OAuthBearer, OAuth: o}} }

// acceptToken judges the first message of RFC 7628.
func (r *rig) acceptToken(token string) {
	r.judgeLogins(OAuthBearer, func(message string) (string, bool) {
		return "", message == "n,,\x01auth=Bearer "+token+"\x01pool=p\x01\x01"
	})
}

func TestClientCredentialsGiveOneTokenForAllConnections(t *testing.T) {
	r, provider := newRig(t), newIdentityProvider(t)
	r.acceptToken("planted-1")
	member, _ := r.join(r.securedClient(bearing(provider.OAuth), ""), "label")
	r.awaitOwned(member, Partition{topic, 0}, Partition{topic, 1})
	r.expectLogin(bearing(provider.OAuth), "SASL_AUTHENTICATION_FAILED") // with the second token
}

func TestAFailureOfTheTokenEndpointIsNamedAndNotQuoted(t *testing.T) {
	r, provider := newRig(t), newIdentityProvider(t)
	r.acceptToken("planted-1")
	for want, change := range map[string]func(*OAuth){
		"401 Unauthorized, invalid_client; check client_id": func(o *OAuth) { o.ClientSecret = "planted-wrongly" },
		"tls.ca_file":               func(o *OAuth) { o.TLS = nil },
		"307 Temporary Redirect":    func(o *OAuth) { o.TokenURL = strings.Replace(o.TokenURL, "/token", "/moved", 1) },
		"the answer holds no token": func(o *OAuth) { o.TokenURL = strings.Replace(o.TokenURL, "/token", "/page", 1) },
	} {
		o := provider.OAuth
		change(&o)
		r.expectLogin(bearing(o), want)
	}
	provider.down.Store(true)
	r.expectLogin(bearing(provider.OAuth), "502 Bad Gateway")
}

func TestATokenIsRenewedAtHalfItsLifeAndBridgesAnOutage(t *testing.T) {
	provider := newIdentityProvider(t)
	endpoint, err := newTokenEndpoint(provider.OAuth)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		after time.Duration
		down  bool
		want  string
	}{{0, false, "planted-1"}, {2 * time.Minute, false, "planted-1"}, {6 * time.Minute, true, "planted-1"}, {11 * time.Minute, true, ""}, {7 * time.Minute, false, "planted-2"}} {
		provider.down.Store(step.down)
		endpoint.now = func() time.Time { return time.Now().Add(step.after) }
		if token, err := endpoint.token(t.Context()); token != step.want {
			t.Errorf("%+v: got %q, %v", step, token, err)
		}
	}
}

func TestATokenFileIsReadAtEveryLogin(t *testing.T) {
	r, path := newRig(t), filepath.Join(t.TempDir(), "token")
	r.acceptToken("planted")
	client := r.securedClient(bearing(OAuth{TokenFile: path, Extensions: map[string]string{"pool": "p"}}), "")
	for _, step := range [][2]string{{"planted twice", "must hold one token"}, {"planted-stale", "SASL_AUTHENTICATION_FAILED"}, {"\uFEFFplanted\r\n", "<nil>"}} {
		r.must(os.WriteFile(path, []byte(step[0]), 0o600))
		if _, err := client.Topics(r.ctx, nil); !strings.Contains(fmt.Sprint(err), step[1]) || strings.Contains(fmt.Sprint(err), "planted") {
			t.Errorf("%q: %v", step[0], err)
		}
	}
}
