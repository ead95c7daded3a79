package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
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

// Keeper is one ZooKeeper server.
type Keeper struct {
	*server
	port int
}

func (c *Cluster) addKeeper(name string) error {
	classPath, err := findZooKeeper()
	if err != nil {
		// Naming a server asks for replication, so this is a fault and no reason to skip.
		return fmt.Errorf("%s is set, and replication needs ZooKeeper: %s", serverVariable, err.Error())
	}
	server, err := newServer(name)
	if err != nil {
		return err
	}
	k := &Keeper{server: server}
	c.Keepers = append(c.Keepers, k)
	k.command = func() *exec.Cmd {
		cmd := exec.Command("java", javaArgs("256m", classPath, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg")...)
		cmd.Dir = k.dir
		return cmd
	}
	k.ready = k.serving
	if err := k.reserve(&k.port); err != nil {
		return err
	}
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
		"-Xmx" + heap, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-Djava.net.preferIPv4Stack=true", "-cp", classPath,
	}, rest...)
}
