package integration

import (
	"bytes"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/integration/internal/process"
	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

const (
	markupName  = "<img src=x onerror=alert(1)>"
	markupError = "<i>volatile</i>"
)

// chromium loads a page, lets it run for some virtual seconds, and returns what it prints.
func (s *scenario) chromium(address string, args ...string) string {
	s.Helper()
	testcluster.Check(s, process.Require("chromium", "install Chromium"))
	args = append(args, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--enable-logging=stderr", "--virtual-time-budget=3000", "--user-data-dir="+s.TempDir())
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	var log bytes.Buffer
	cmd := exec.CommandContext(s.Context(), "chromium", append(args, "http://"+address+"/")...)
	cmd.Stderr = &log
	output, err := cmd.Output()
	// A script's error and a breach of the content policy both reach the console.
	if err != nil || strings.Contains(log.String(), ":CONSOLE") {
		s.Fatalf("chromium: %v\n%s", err, &log)
	}
	return string(output)
}

// expectPage checks the text that a browser shows, and returns its document.
func (s *scenario) expectPage(address string, texts ...string) string {
	s.Helper()
	document := regexp.MustCompile(`(?s)<script.*</script>|<style.*</style>`).ReplaceAllString(s.chromium(address, "--dump-dom"), "")
	shown := html.UnescapeString(strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(document, " ")), " "))
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			s.Errorf("the page lacks %q:\n%s", text, shown)
		}
	}
	if strings.Contains(document, "<img") || strings.Contains(document, "<i>") {
		s.Errorf("a name has become markup:\n%s", document)
	}
	return document
}

// tableWithMarkup makes a second Distributed table.
func (s *scenario) tableWithMarkup() string {
	name := s.name + ".`" + markupName + "`"
	s.exec("CREATE TABLE " + name + " AS @.events")
	return name
}

func watchThePage(s *scenario) {
	sound := keys{"pipeline.table": s.tableWithMarkup()}
	chute := s.start(sound)
	s.produce(1000)
	s.awaitCommitted()
	s.await("some history", func() bool {
		body, _ := chute.Get(s.Context(), "/history")
		return regexp.MustCompile(`"lag":\[.*0,0\]`).MatchString(body)
	})
	document := s.expectPage(chute.AdminAddress(), "● 1 pipeline running", markupName, "Age of the oldest waiting record 0 s", "2 partitions",
		s.cluster.Nodes[0].Address()+" write role ● writer", s.cluster.Nodes[1].Address()+" write role ● writer")
	if lines := regexp.MustCompile(`class="line" d="M[\d.,]+L`).FindAllString(document, -1); len(lines) != 3 {
		s.Errorf("%d charts show history when the page opens", len(lines))
	}
	s.stop(chute)

	// One broken pipeline stops neither the other, nor the instance's readiness.
	s.exec("CREATE TABLE @.`"+markupError+"` (id UInt64) ENGINE = Memory",
		"CREATE TABLE @.broken (id UInt64) ENGINE = Distributed(main, @, '"+markupError+"', id)")
	broken := s.sql("pipelines:\n    - {name: broken, topics: [@], table: @.broken}\n")
	chute = s.startWith(testcluster.ChuteOptions{Config: strings.Replace(s.config(sound), "pipelines:\n", broken, 1)})
	s.awaitInstance(chute, func(status daemon.Status) bool { return status.Ready && status.Pipelines[0].State == daemon.Stopped })
	s.produce(100)
	s.verify()
	s.cluster.Nodes[1].Proxy.Inject(proxy.Refuse)
	s.produce(100)
	s.awaitInstance(chute, func(status daemon.Status) bool {
		return strings.Contains(fmt.Sprint(status.Pipelines[1].Waiting), "cannot connect")
	})

	// The page gets one status, and then none.
	var statuses atomic.Int32
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: chute.AdminAddress()})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/status" && statuses.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		relay.ServeHTTP(w, r)
	}))
	defer front.Close()
	document = s.expectPage(front.Listener.Addr().String(), "chute does not answer. This is how things stood at",
		"broken ✕ stopped", "Shard 2 needs every replica, and one cannot take inserts.")
	if !regexp.MustCompile(`has stopped[^<]*</strong><p class="mono">[^<]*` + html.EscapeString(markupError)).MatchString(document) {
		s.Errorf("the error is not shown as text:\n%s", document)
	}
}

// inTwoDatacenters gives each shard a write replica in dc1 and a read replica in dc2.
func (s *scenario) inTwoDatacenters() keys {
	var hosts []keys
	for _, node := range s.cluster.Nodes {
		hosts = append(hosts, keys{"match": node.Address(), "datacenter": fmt.Sprint("dc", node.Replica+1)})
	}
	return keys{"datacenter": "dc1", "topology.read_write_mod": 2, "topology.hosts": hosts}
}

func TestPageDuringAFallback(t *testing.T) {
	t.Parallel()
	testcluster.Check(t, process.Require("chromium", "install Chromium"))
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Replicas: 2, Keeper: testcluster.SharedKeeper})), 2)
	s.createNumberedTables()
	chute := s.start(s.inTwoDatacenters(), keys{"pipeline.table": s.tableWithMarkup()})
	s.produce(100)
	s.awaitCommitted()
	s.expectMetric(chute, 0, "chute_shard_fallback")
	s.expectMetric(chute, 2, "chute_shard_copies")

	writer, reader := s.cluster.Nodes[0], s.cluster.Nodes[1]
	writer.Kill()
	s.produce(100)
	s.awaitCommitted()
	s.expectPage(chute.AdminAddress(), "▲ 1 pipeline running with a fault", markupName, "▲ fallback", "▲ 1 of 2",
		"Shard 1 has fallen back to "+reader.Address()+", and keeps new rows on one copy only.",
		writer.Address()+" write role · dc1 ✕ down", reader.Address()+" read role · dc2 ▲ writer")
	for _, name := range []string{"chute_shard_fallback", "chute_shard_degraded", "chute_shard_copies"} {
		s.expectMetric(chute, 1, name)
	}
	s.expectMetric(chute, 1, "chute_replica_writer", `role="read"`, `datacenter="dc2"`)
	s.expectMetric(chute, 0, "chute_replica_healthy", `role="write"`)
}

// TestScreenshotOfThePage takes the picture in the docs. It lets time pass, for the charts.
func TestScreenshotOfThePage(t *testing.T) {
	if os.Getenv("CHUTE_SCREENSHOT") == "" {
		t.Skip("set CHUTE_SCREENSHOT to retake docs/images/status-page.png")
	}
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{Shards: 3, Replicas: 2, Keeper: testcluster.SharedKeeper})), 6)
	s.createNumberedTables()
	s.exec("CREATE DATABASE analytics", "CREATE TABLE analytics.events AS @.events")
	chute := s.start(s.inTwoDatacenters(), keys{
		"pipeline.name": "events", "pipeline.group": "chute." + s.name, "pipeline.table": "analytics.events", "pipeline.batch.max_wait": "1s",
	})
	s.awaitReadiness(chute, "ok\n")
	pause := s.stream()
	time.Sleep(50 * time.Second)
	pause() // or the writer might freeze with the only copy of a block, which would wait for it
	s.awaitCommitted()
	s.cluster.Shards[1][0].Freeze()
	s.stream()
	s.awaitStatus(chute, func(p daemon.PipelineStatus) bool { return p.Shards[1].Fallback && p.Shards[1].Degraded != "" })
	time.Sleep(35 * time.Second)
	path, err := filepath.Abs("../docs/images/status-page.png")
	s.must(err)
	s.chromium(chute.AdminAddress(), "--screenshot="+path, "--window-size=1200,684", "--force-device-scale-factor=1.5", "--hide-scrollbars")
	text, _ := s.statusOf(chute)
	t.Log("chute status says:\n" + text)
}
