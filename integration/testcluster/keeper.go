package testcluster

import (
	"context"
	"fmt"
	"html"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/internal/cache"
	"github.com/chute-ingest/chute/integration/internal/process"
)

const (
	zooKeeperVariable = "CHUTE_ZOOKEEPER_CLASSPATH"
	zooKeeperVersion  = "3.8.4"

	// keeperSessionTimeout is how long a dead replica counts as active.
	keeperSessionTimeout = 3 * time.Second
)

// Without forceSync a killed ZooKeeper still loses nothing: the kernel has it.
const zooKeeperConfig = `tickTime=500
maxSessionTimeout=60000
dataDir=data
clientPortAddress=%s
clientPort=%d
maxClientCnxns=0
admin.enableServer=false
forceSync=no
preAllocSize=1024
`

// By default ClickHouse Keeper would lengthen a session to ten seconds, and take
// Raft connections on every interface.
const keeperXML = `<clickhouse>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>%[1]s</listen_host>
  <interserver_listen_host>%[1]s</interserver_listen_host>
  <keeper_server>
    <tcp_port>%[2]d</tcp_port>
    <server_id>1</server_id>
    <log_storage_path>%[4]s/log</log_storage_path>
    <snapshot_storage_path>%[4]s/snapshots</snapshot_storage_path>
    <coordination_settings>
      <min_session_timeout_ms>1000</min_session_timeout_ms>
      <session_timeout_ms>60000</session_timeout_ms>
      <force_sync>false</force_sync>
    </coordination_settings>
    <raft_configuration>
      <server><id>1</id><hostname>%[1]s</hostname><port>%[3]d</port></server>
    </raft_configuration>
  </keeper_server>
</clickhouse>
`

// Keeper is one ZooKeeper server or, in a container, one ClickHouse Keeper.
type Keeper struct {
	*server
	port int
}

func (c *Cluster) addKeeper(ctx context.Context, name string) error {
	contained, err := inContainers()
	if err != nil {
		return err
	}
	server, err := newServer(name)
	if err != nil {
		return err
	}
	k := &Keeper{server: server}
	c.Keepers = append(c.Keepers, k)
	k.ready = k.serving
	if err := k.reserve(&k.port); err != nil {
		return err
	}
	if contained {
		return k.configureClickHouseKeeper()
	}
	return k.configureZooKeeper(ctx)
}

func (k *Keeper) configureClickHouseKeeper() error {
	var raftPort int
	if err := k.reserve(&raftPort); err != nil {
		return err
	}
	k.program = clickHouseProgram(keeperImage, k.path("keeper.xml"), "/usr/bin/clickhouse-keeper")
	k.program.dir = k.dir
	return k.write("keeper.xml", fmt.Sprintf(keeperXML, loopback, k.port, raftPort, html.EscapeString(k.path("data"))))
}

func (k *Keeper) configureZooKeeper(ctx context.Context) error {
	if err := requireJava(); err != nil {
		return err
	}
	classPath, err := findZooKeeper(ctx)
	if err != nil {
		return err
	}
	k.program = program{dir: k.dir, args: javaArgs("256m", classPath, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-Dslf4j.provider=org.slf4j.simple.SimpleServiceProvider", "-Dzookeeper.jmx.log4j.disable=true", "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg")}
	return k.write("zoo.cfg", fmt.Sprintf(zooKeeperConfig, loopback, k.port))
}

func findZooKeeper(ctx context.Context) (classPath string, err error) {
	if classPath = os.Getenv(zooKeeperVariable); classPath != "" {
		return classPath, nil
	}
	// ZooKeeper leaves the others to its distribution.
	jars, err := cache.Jars(ctx, "zookeeper-"+zooKeeperVersion, "org.apache.zookeeper:zookeeper:"+zooKeeperVersion,
		"io.dropwizard.metrics:metrics-core:4.1.12.1", "org.xerial.snappy:snappy-java:1.1.10.5", "org.slf4j:slf4j-simple:2.0.16", "org.slf4j:slf4j-api:2.0.16")
	return filepath.Join(jars, "*"), err
}

// serving asks with the four-letter command, since the port opens before the
// server takes sessions.
func (k *Keeper) serving(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address(k.port))
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return err
	}
	answer, err := readAll(conn, nil)
	if err == nil && !strings.Contains(answer, "Mode: standalone") {
		return fmt.Errorf("ZooKeeper answered %q", answer)
	}
	return err
}

func requireJava() error { return process.Require("java", "install Java 17 or later") }

// javaArgs trades peak speed for a quick start and few threads.
func javaArgs(heap, classPath string, rest ...string) []string {
	return append([]string{
		"java", "-Xmx" + heap, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-cp", classPath,
	}, rest...)
}
