package testcluster

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBackendIsChosenByName(t *testing.T) {
	t.Setenv(serverVariable, "")
	for name, want := range map[string]bool{"": false, "processes": false, "containers": true, "Containers\r": true} {
		t.Setenv(backendVariable, name)
		equal(t, "replication under "+name, CanReplicate(Newest), want)
	}
	t.Setenv(backendVariable, "docker")
	_, err := Start(t.Context(), Options{})
	failsWith(t, err, `CHUTE_BACKEND is "docker"; want processes or containers`)
	_, err = StartBroker(t.Context(), BrokerOptions{Kind: ApacheKafka})
	failsWith(t, err, `CHUTE_BACKEND is "docker"`)
}

func TestFailedProgramIsQuoted(t *testing.T) {
	dir := t.TempDir()
	p := program{args: []string{"sh", "-c", `echo "$WORD in $PWD"; exit 4`}, env: []string{"WORD=lost"}, dir: dir}
	failsWith(t, p.complete(t.Context(), "tool", filepath.Join(dir, "log")), "tool ended with status 4:\nlost in "+dir)
}

func TestContainersArePlannedOnTheSitesOfProcesses(t *testing.T) {
	t.Setenv(backendVariable, "containers")
	c := &Cluster{options: Options{Keeper: SharedKeeper, TimeZone: "Asia/Tokyo"}.withDefaults()}
	t.Cleanup(c.Close)
	Check(t, c.plan(t.Context()))
	node, keeper := c.Nodes[0], c.Keepers[0]
	describe := func(p program) string {
		return strings.Join([]string{p.image, p.dir, strings.Join(p.env, " "), strings.Join(p.args, " ")}, "|")
	}
	equal(t, "node", describe(node.program), clickHouseImage+":"+DefaultVersion()+"|"+node.dir+
		"|CLICKHOUSE_WATCHDOG_ENABLE=0 AWS_EC2_METADATA_DISABLED=true TZ=Asia/Tokyo|/usr/bin/clickhouse-server --config-file="+node.path("config.xml"))
	equal(t, "keeper", describe(keeper.program), keeperImage+"|"+keeper.dir+
		"|CLICKHOUSE_WATCHDOG_ENABLE=0 AWS_EC2_METADATA_DISABLED=true|/usr/bin/clickhouse-keeper --config-file="+keeper.path("keeper.xml"))

	var config struct {
		Host       string `xml:"listen_host"`
		RaftHost   string `xml:"interserver_listen_host"`
		Port       int    `xml:"keeper_server>tcp_port"`
		RaftPort   int    `xml:"keeper_server>raft_configuration>server>port"`
		Log        string `xml:"keeper_server>log_storage_path"`
		MinSession int64  `xml:"keeper_server>coordination_settings>min_session_timeout_ms"`
	}
	text, err := os.ReadFile(keeper.path("keeper.xml"))
	Check(t, err)
	Check(t, xml.Unmarshal(text, &config))
	equal(t, "hosts", config.Host+" "+config.RaftHost, loopback+" "+loopback)
	equal(t, "port", config.Port, keeper.port)
	equal(t, "Raft has a port of its own", config.RaftPort >= firstPort && config.RaftPort != keeper.port, true)
	equal(t, "log", config.Log, keeper.path("data/log"))
	equal(t, "the nodes' session is allowed", config.MinSession > 0 && config.MinSession <= keeperSessionTimeout.Milliseconds(), true)

	kafka, err := findKafka(t.Context(), "4.4")
	Check(t, err)
	broker := describe(kafka.program("/site", "kafka.Kafka", "server.properties"))
	if !strings.HasPrefix(broker, kafkaImage+"4.4.0|/site||java ") || !strings.HasSuffix(broker, " -cp /opt/kafka/libs/* -Dlog4j2.level=WARN kafka.Kafka server.properties") {
		t.Errorf("the broker is %s", broker)
	}
}
