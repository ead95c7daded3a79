package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/ingest"
	"github.com/chute-ingest/chute/ingest/deliver"
)

func serveStatus(t *testing.T, document any) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(document) }))
	t.Cleanup(server.Close)
	return server
}

func expectStatusRun(t *testing.T, exit int, text string, args ...string) string {
	t.Helper()
	var output strings.Builder
	if got := Run(t.Context(), append([]string{"status"}, args...), nil, &output, &output); got != exit || !strings.Contains(output.String(), text) {
		t.Errorf("%q: want exit status %d and %q, got %d and:\n%s", args, exit, text, got, &output)
	}
	return output.String()
}

func TestStatusSpellsOutEscapeSequences(t *testing.T) {
	const odd = "a\x1b[2J\u202e\r\tb"
	server := serveStatus(t, daemon.Status{Version: odd, Datacenter: odd, ReloadError: odd, Pipelines: []daemon.PipelineStatus{{
		Name: odd, Table: odd, State: odd, Error: odd, Notice: odd, Status: ingest.Status{
			Holdups: []ingest.Holdup{{Summary: odd, Detail: odd}},
			Shards:  []deliver.Status{{Replicas: []deliver.ReplicaStatus{{Address: odd, Role: odd, Datacenter: odd, Fault: odd}}}},
		},
	}}})
	if output := expectStatusRun(t, exitFailure, `a\x1B[2J`, "--address", server.URL); strings.ContainsAny(output, "\x1b\u202e\r\t") {
		t.Errorf("the terminal would obey %q", output)
	}
}

func TestStatusNeedsNoSecrets(t *testing.T) {
	server := serveStatus(t, daemon.Status{Pipelines: []daemon.PipelineStatus{{Name: "events", State: daemon.Running}}})
	path := filepath.Join(t.TempDir(), "chute.yaml")
	write := func(listen string) {
		text := fmt.Sprintf("clickhouse:\r\n  user: ${CHUTE_UNSET}\r\n  password_file: missing\r\nadmin:\r\n  listen: %s\r\n", listen)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(server.Listener.Addr().String())
	expectStatusRun(t, exitSuccess, "events    running", "--config", path)
	expectStatusRun(t, exitSuccess, `"name":"events"`, "--config", path, "--json")
	expectStatusRun(t, exitUsage, "address", "--config", path, "--address", server.URL)
	write("${CHUTE_UNSET}")
	expectStatusRun(t, exitFailure, "admin.listen", "--config", path)
}

func TestStatusNamesWhatIsAtTheAddress(t *testing.T) {
	server := serveStatus(t, map[string]string{"status": "ok"})
	expectStatusRun(t, exitFailure, "not chute's status", "--address", server.URL)
	server.Close()
	expectStatusRun(t, exitFailure, "is `chute run` running", "--address", server.URL)
}

func TestStatusURL(t *testing.T) {
	for address, want := range map[string]string{
		"ingest-1":                    "http://ingest-1:9464/status",
		":8080":                       "http://127.0.0.1:8080/status",
		"0.0.0.0:9464":                "http://127.0.0.1:9464/status",
		"[::]:9464":                   "http://127.0.0.1:9464/status",
		"[::1]:9464":                  "http://[::1]:9464/status",
		"http://ingest-1:9464/status": "http://ingest-1:9464/status",
		"https://proxy/chute/#events": "https://proxy/chute/status",
	} {
		if got, err := statusURL(address + " "); err != nil || got.String() != want {
			t.Errorf("%q gives %v, %v", address, got, err)
		}
	}
}
