package integration

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

// notifySocket stands where systemd would.
type notifySocket struct {
	*scenario
	conn *net.UnixConn
}

func (s *scenario) listenAsSystemd() notifySocket {
	dir, err := os.MkdirTemp("", "notify") // a socket's path must be short
	s.must(err)
	s.Cleanup(func() { os.RemoveAll(dir) })
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	s.must(err)
	s.Cleanup(func() { conn.Close() })
	return notifySocket{s, conn}
}

// expect reads up to a message that matches pattern. Only pings and status lines may come before it.
func (n notifySocket) expect(pattern string) {
	n.Helper()
	n.must(n.conn.SetReadDeadline(time.Now().Add(time.Minute)))
	for buffer := make([]byte, 4096); ; {
		size, err := n.conn.Read(buffer)
		message := string(buffer[:size])
		switch {
		case regexp.MustCompile("^" + pattern + "$").MatchString(message):
			return
		case message != "WATCHDOG=1" && !strings.HasPrefix(message, "STATUS="):
			n.Fatalf("want %q, got %q, %v", pattern, message, err)
		}
	}
}

func watchAsSystemd(s *scenario) {
	socket := s.listenAsSystemd()
	chute := s.startWith(testcluster.ChuteOptions{
		Config: s.config(keys{"drain_timeout": "100s"}), Env: []string{fmt.Sprint("NOTIFY_SOCKET=", socket.conn.LocalAddr()), "WATCHDOG_USEC=800000"},
	})
	const extension = "EXTEND_TIMEOUT_USEC=115000000"
	socket.expect("READY=1")
	socket.expect("STATUS=Pipelines: 1 running")
	s.awaitReadiness(chute, "ok\n")

	// Silent nodes hold the reload up, but not the pings.
	for _, node := range s.cluster.Nodes {
		node.Proxy.Inject(proxy.Hold)
	}
	chute.Signal(syscall.SIGHUP)
	socket.expect(`RELOADING=1\nMONOTONIC_USEC=\d+\n` + extension)
	for range 2 {
		socket.expect("WATCHDOG=1")
	}
	s.reconnectNodes()
	socket.expect("READY=1")

	s.cluster.Nodes[1].Proxy.Inject(proxy.Refuse)
	s.produce(100)
	socket.expect("STATUS=Pipelines: 1 waiting")
	chute.Signal(syscall.SIGTERM)
	for range 2 { // at the signal, and when the drain begins, which a reload may put off
		socket.expect("STOPPING=1\nSTATUS=Draining\n" + extension)
	}
	for range 3 {
		socket.expect("WATCHDOG=1")
	}
	s.awaitReadiness(chute, "draining")
	s.must(chute.AwaitHealthy(s.Context()))

	s.must(socket.conn.Close())
	s.reconnectNodes()
	if status, err := chute.Wait(s.Context()); status != 0 || err != nil {
		s.Errorf("exit status %d, %v", status, err)
	}
}
