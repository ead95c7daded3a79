package kafka

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kfake"
)

// isSigned signs the request again with the AWS SDK, which shares no code with franz-go's signer.
func (r *rig) isSigned(message string, by aws.Credentials) bool {
	const hashOfNothing = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	var got map[string]string
	if json.Unmarshal([]byte(message), &got) != nil || got["version"] != "2020_10_22" || got["host"] != "127.0.0.1" {
		return false
	}
	at, _ := time.Parse("20060102T150405Z", got["x-amz-date"])
	request := &http.Request{Method: http.MethodGet, Header: http.Header{}, URL: &url.URL{
		Scheme: "https", Host: got["host"], Path: "/", RawQuery: "Action=kafka-cluster%3AConnect&X-Amz-Expires=900",
	}}
	signed, _, err := sigv4.NewSigner().PresignHTTP(r.ctx, by, request, hashOfNothing, "kafka-cluster", "eu-west-1", at)
	_, query, _ := strings.Cut(signed, "?")
	want, _ := url.ParseQuery(query)
	for name := range want {
		if got[strings.ToLower(name)] != want.Get(name) {
			return false
		}
	}
	return err == nil && want.Has("X-Amz-Signature") && time.Since(at).Abs() < 15*time.Minute
}

// withoutAWS leaves the SDK nothing of this machine's to find, and no metadata service to ask.
func withoutAWS(t *testing.T) (credentialsFile string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	dir := t.TempDir()
	credentialsFile = filepath.Join(dir, "credentials")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", credentialsFile)
	t.Setenv("AWS_REGION", "eu-west-1")
	return credentialsFile
}

func TestMSKIAMSignsWithTheDefaultChain(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, topic))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	identity := aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: "planted/key", SessionToken: "planted+token="}
	r, iam := &rig{T: t, ctx: t.Context(), cluster: cluster}, Security{SASL: SASL{Mechanism: MSKIAM}}
	r.judgeLogins(MSKIAM, func(message string) (string, bool) {
		return `{"version":"2020_10_22","request-id":"1"}`, r.isSigned(message, identity)
	})
	run := func(name string, test func(r *rig, credentialsFile string)) {
		t.Run(name, func(t *testing.T) { test(&rig{T: t, ctx: t.Context(), cluster: cluster}, withoutAWS(t)) })
	}

	run("variables", func(r *rig, _ string) {
		r.expectLogin(iam, "find AWS credentials")
		r.Setenv("AWS_ACCESS_KEY_ID", identity.AccessKeyID)
		r.Setenv("AWS_SECRET_ACCESS_KEY", identity.SecretAccessKey)
		r.Setenv("AWS_SESSION_TOKEN", identity.SessionToken)
		r.expectLogin(iam, "")
		r.Setenv("AWS_REGION", "us-east-1")
		r.expectLogin(iam, "SASL_AUTHENTICATION_FAILED")
		r.Setenv("AWS_REGION", "")
		r.expectLogin(iam, "cannot determine the region")
	})
	run("a file that is rewritten", func(r *rig, path string) {
		client := r.securedClient(iam, "")
		for _, key := range []string{"planted/stale", identity.SecretAccessKey} {
			r.must(os.WriteFile(path, fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n", identity.AccessKeyID, key, identity.SessionToken), 0o600))
			if _, err := client.Topics(r.ctx, nil); (err == nil) != (key == identity.SecretAccessKey) {
				r.Errorf("with %s: %v", key, err)
			}
		}
	})
	run("a process that prints something else", func(r *rig, path string) {
		r.must(os.WriteFile(path, []byte("[default]\ncredential_process = echo planted\n"), 0o600))
		r.expectLogin(iam, "credential_process has failed")
	})
	run("a container's role", func(r *rig, _ string) {
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked.Add(1)
			fmt.Fprintf(w, `{"AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":%q}`,
				identity.AccessKeyID, identity.SecretAccessKey, identity.SessionToken, time.Now().Add(time.Hour).Format(time.RFC3339))
		}))
		defer server.Close()
		r.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL)
		if _, err := r.securedClient(iam, "").Bounds(r.ctx, []Partition{{topic, 0}}); err != nil || asked.Load() != 1 {
			r.Errorf("asked %d times for credentials: %v", asked.Load(), err)
		}
	})
}
