package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/chute-ingest/chute/integration/internal/process"
)

const (
	zooKeeperVariable = "CHUTE_ZOOKEEPER_CLASSPATH"
	debianZooKeeper   = "/usr/share/java/zookeeper.jar"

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

func (c *Cluster) addKeeper(name string) error {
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
	return k.configureZooKeeper()
}

func (k *Keeper) configureClickHouseKeeper() error {
	var raftPort int
	if err := k.reserve(&raftPort); err != nil {
		return err
	}
	k.program = clickHouseProgram(keeperImage, "/usr/bin/clickhouse-keeper", k.path("keeper.xml"))
	k.program.dir = k.dir
	return k.write("keeper.xml", fmt.Sprintf(keeperXML, loopback, k.port, raftPort, html.EscapeString(k.path("data"))))
}

func (k *Keeper) configureZooKeeper() error {
	classPath, err := findZooKeeper()
	if err != nil {
		// Naming a server asks for replication, so this is a fault and no reason to skip.
		return fmt.Errorf("%s is set, and replication needs ZooKeeper: %s", serverVariable, err.Error())
	}
	k.program = program{args: javaArgs("256m", classPath, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"), dir: k.dir}
	return k.write("zoo.cfg", fmt.Sprintf(zooKeeperConfig, loopback, k.port))
}

func findZooKeeper() (string, error) {
	classPath := os.Getenv(zooKeeperVariable)
	if _, err := os.Stat(debianZooKeeper); err != nil && classPath == "" {
		return "", fmt.Errorf("install Debian's zookeeper package or set %s", zooKeeperVariable)
	}
	return cmp.Or(classPath, debianZooKeeper), requireJava()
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
