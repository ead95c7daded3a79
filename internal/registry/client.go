// Package registry fetches the schemas that records name from a Confluent-compatible
// schema registry, and keeps them. It does not know what a schema's text means.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/time/rate"

	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswer      = 16 << 20
	maxReferences  = 1000
	maxRedirects   = 10

	// Ids that the registry does not know are asked for no faster than this.
	missesPerSecond, missBurst = 100, 1000
	// Pauses for ids that stay unknown take a tenth of the time at most, after the first few.
	vainDoubtInterval, vainDoubtBurst = 10 * doubtTime, 10
)

// Options says where the registry is.
type Options struct {
	// URL may be several, with commas between them. A login in one stands in for User and Password.
	URL, User string
	Password  secret.Text
	// TLS is for https. Nil stands for the zero value.
	TLS *tlsconn.Options
}

// Client asks one registry. Any number of goroutines may share it.
type Client struct {
	// apis[i] starts at the URL i, and goes on to the next while there is no answer.
	apis             []*sr.Client
	transport        *http.Transport
	name             string // the URLs, without logins
	misses, patience *rate.Limiter
	// Unverified says that any certificate is accepted.
	Unverified bool
}

// New checks the options and makes no request. No error of the package holds the login.
func New(o Options) (*Client, error) {
	var urls []string
	for text := range strings.SplitSeq(o.URL, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		// An @ anywhere else is the end of a login that was not escaped.
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
			return nil, errors.New("the schema registry's URL must look like http://host:8081 or https://host/path")
		}
		if u.User != nil && o.User == "" {
			o.User = u.User.Username()
			if password, set := u.User.Password(); set {
				o.Password = secret.Text(password)
			}
		}
		u.User = nil
		urls = append(urls, u.String())
	}
	transport, err := tlsconn.Transport(o.TLS)
	if err != nil {
		return nil, err
	}
	options := []sr.ClientOpt{
		sr.UserAgent("chute"),
		sr.HTTPClient(&http.Client{Timeout: requestTimeout, Transport: boundedTransport{transport}, CheckRedirect: checkRedirect}),
	}
	if o.User != "" || o.Password != "" {
		options = append(options, sr.BasicAuth(o.User, string(o.Password)))
	}
	c := &Client{
		transport: transport, name: strings.Join(urls, ", "), Unverified: o.TLS != nil && o.TLS.InsecureSkipVerify,
		misses: rate.NewLimiter(missesPerSecond, missBurst), patience: rate.NewLimiter(rate.Every(vainDoubtInterval), vainDoubtBurst),
	}
	for i := range urls {
		api, err := sr.NewClient(append(options, sr.URLs(slices.Concat(urls[i:], urls[:i])...))...)
		if err != nil {
			return nil, err
		}
		c.apis = append(c.apis, api)
	}
	return c, nil
}

// checkRedirect keeps the login inside TLS: Go sends it along to the same host under any scheme.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= maxRedirects || earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirects from https to http, or too often")
	}
	return nil
}

// Probe fails if the registry cannot be reached, or refuses the login.
func (c *Client) Probe(ctx context.Context) error {
	_, err := c.apis[0].SupportedTypes(ctx)
	// Not every registry has this page, or shows it to everyone.
	if answer, ok := errors.AsType[*sr.ResponseError](err); err == nil ||
		ok && answer.StatusCode != http.StatusUnauthorized && answer.StatusCode != http.StatusBadRequest {
		return nil
	}
	return c.check(sr.Schema{}, err)
}

// boundedTransport keeps a wrong URL from filling the memory.
type boundedTransport struct{ *http.Transport }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// Schema is the text of a schema and of all that it refers to.
type Schema struct {
	Text string
	// References has each schema after those that it refers to.
	References []Reference
}

// Reference is a schema under the name by which another knows it.
type Reference struct{ Name, Text string }

var (
	errNotFound = errors.New("the schema registry does not have the record's schema, or one that it refers to")
	errNoSchema = errors.New("the answer holds no schema; is the URL that of a schema registry?")
)

// unusableError is about a schema that the registry has, and that no waiting will mend.
type unusableError struct{ error }

// fetch fails with errNotFound, if every URL says so, an unusableError, or an error that means wait.
func (c *Client) fetch(ctx context.Context, id uint32, want sr.SchemaType) (schema Schema, err error) {
	for _, api := range c.apis {
		if schema, err = c.fetchFrom(ctx, api, id, want); !errors.Is(err, errNotFound) {
			break
		}
	}
	return schema, err
}

func (c *Client) fetchFrom(ctx context.Context, api *sr.Client, id uint32, want sr.SchemaType) (Schema, error) {
	found, err := api.SchemaByID(ctx, int(id))
	if err := c.check(found, err, sr.ErrSchemaNotFound); err != nil {
		return Schema{}, err
	}
	if found.Type != want {
		return Schema{}, unusableError{fmt.Errorf("it is of type %s, not %s", found.Type, want)}
	}
	schema := Schema{Text: found.Schema}
	// A schema goes on referring to a version that has been deleted softly.
	err = c.addReferences(sr.WithParams(ctx, sr.ShowDeleted), api, &schema, found.References, map[sr.SchemaReference]bool{})
	return schema, err
}

func (c *Client) addReferences(ctx context.Context, api *sr.Client, to *Schema, references []sr.SchemaReference, seen map[sr.SchemaReference]bool) error {
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		if seen[reference] = true; len(seen) > maxReferences {
			return unusableError{fmt.Errorf("it refers to more than %d others", maxReferences)}
		}
		found, err := api.SchemaByVersion(ctx, reference.Subject, reference.Version)
		if err := c.check(found.Schema, err, sr.ErrSubjectNotFound, sr.ErrVersionNotFound); err != nil {
			return err
		}
		if err := c.addReferences(ctx, api, to, found.References, seen); err != nil {
			return err
		}
		to.References = append(to.References, Reference{reference.Name, found.Schema.Schema})
	}
	return nil
}

// check words the outcome of a request. It never quotes the answer, in which a proxy
// may have repeated the login.
func (c *Client) check(found sr.Schema, err error, notFound ...*sr.Error) error {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		for _, code := range notFound {
			if answer.StatusCode == http.StatusNotFound && answer.ErrorCode == code.Code {
				return errNotFound
			}
		}
		advice := ""
		switch answer.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			advice = "; check the user, the password and their right to read schemas"
		case http.StatusNotFound:
			advice = "; is the URL that of a schema registry?"
		case http.StatusBadRequest:
			advice = c.adviceOnScheme()
		}
		err = fmt.Errorf("it answered %d %s%s", answer.StatusCode, http.StatusText(answer.StatusCode), advice)
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = tlsconn.Explain(request.Err)
		if failure, ok := errors.AsType[*net.OpError](err); !request.Timeout() && (!ok || failure.Op != "dial") {
			err = fmt.Errorf("%w%s", err, c.adviceOnScheme())
		}
	} else if err == nil && found.Schema == "" {
		err = errNoSchema
	}
	if err != nil {
		return fmt.Errorf("schema registry %s: %w", c.name, err)
	}
	return nil
}

// adviceOnScheme is for the ways in which a TLS port turns away plain text.
func (c *Client) adviceOnScheme() string {
	if !strings.Contains(c.name, "http://") {
		return ""
	}
	return "; if this port expects TLS, start the URL with https://"
}
