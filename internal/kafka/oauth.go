package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

const (
	// longestTokenUse bounds how long logins fail with a token that has been revoked.
	longestTokenUse = 10 * time.Minute
	// blindTokenUse is for a token that comes without its lifetime.
	blindTokenUse = 30 * time.Second
	largestToken  = 1 << 20
)

// OAuth says where the tokens for OAUTHBEARER come from: a file, or an endpoint
// that grants them for client credentials.
type OAuth struct {
	// TokenFile is read at every login, as something else keeps it fresh.
	TokenFile string

	TokenURL     string
	ClientID     string
	ClientSecret secret.Text
	Scopes       []string
	// Parameters are added to the request for a token.
	Parameters map[string]string
	TLS        *tlsconn.Options

	// Extensions go to the broker with the token.
	Extensions map[string]string
}

func (o OAuth) mechanism() (sasl.Mechanism, error) {
	token := func(context.Context) (string, error) { return readToken(o.TokenFile) }
	if o.TokenFile == "" {
		endpoint, err := newTokenEndpoint(o)
		if err != nil {
			return nil, err
		}
		token = endpoint.token
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		text, err := token(ctx)
		return oauth.Auth{Token: text, Extensions: o.Extensions}, err
	}), nil
}

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("token_file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, largestToken+1))
	if err != nil {
		return "", fmt.Errorf("token_file: %w", err)
	}
	words := strings.Fields(strings.TrimPrefix(string(text), "\uFEFF"))
	if len(words) != 1 || len(text) > largestToken {
		return "", fmt.Errorf("token_file %s must hold one token and nothing else", path)
	}
	return words[0], nil
}

// tokenEndpoint shares one token among a client's connections.
type tokenEndpoint struct {
	grant clientcredentials.Config
	http  *http.Client
	host  string
	now   func() time.Time

	mu      sync.Mutex
	held    *oauth2.Token
	renewAt time.Time
}

func newTokenEndpoint(o OAuth) (*tokenEndpoint, error) {
	address, err := url.Parse(o.TokenURL)
	if err != nil {
		return nil, errors.New("token_url is not a URL")
	}
	transport, err := tlsconn.Transport(o.TLS)
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true
	parameters := url.Values{}
	for name, value := range o.Parameters {
		parameters.Set(name, value)
	}
	return &tokenEndpoint{
		grant: clientcredentials.Config{ClientID: o.ClientID, ClientSecret: string(o.ClientSecret), TokenURL: o.TokenURL, Scopes: o.Scopes, EndpointParams: parameters},
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse // following would hand the secret to another address
		}},
		host: address.Host, now: time.Now,
	}, nil
}

// token renews at half the lifetime, since brokers end a session with its token.
// The other half bridges an outage of the endpoint.
func (e *tokenEndpoint) token(ctx context.Context) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.now().Before(e.renewAt) {
		return e.held.AccessToken, nil
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, e.http), dialTimeout)
	defer cancel()
	switch fresh, err := e.grant.Token(ctx); {
	case err == nil && fresh.Expiry.IsZero():
		e.held, e.renewAt = fresh, e.now().Add(blindTokenUse)
	case err == nil:
		e.held, e.renewAt = fresh, e.now().Add(min(time.Until(fresh.Expiry)/2, longestTokenUse))
	case e.held != nil && e.now().Before(e.held.Expiry):
		e.renewAt = e.now().Add(min(e.held.Expiry.Sub(e.now())/2, blindTokenUse))
	default:
		return "", fmt.Errorf("get a token from %s: %w", e.host, describeTokenFailure(err))
	}
	return e.held.AccessToken, nil
}

// describeTokenFailure quotes neither the URL nor the answer, which may repeat the secret.
func describeTokenFailure(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return tlsconn.Explain(request.Err)
	}
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return errors.New("the answer holds no token; is token_url that of a token endpoint?")
	}
	status := refusal.Response.StatusCode
	answer := fmt.Sprintf("it answered %d %s", status, http.StatusText(status))
	standardCodes := []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope", "access_denied"}
	if slices.Contains(standardCodes, refusal.ErrorCode) {
		answer += ", " + refusal.ErrorCode
	}
	if status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden {
		answer += "; check client_id, client_secret and scopes"
	}
	return errors.New(answer)
}
