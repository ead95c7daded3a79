package testcluster

import (
	"crypto/tls"
	"io"
	"net"
	"runtime"
	"strconv"
)

// shieldHost is a second loopback address that ClickHouse takes for its own, so
// a node that is listed there, under its own port, still finds itself as is_local.
const shieldHost = "127.0.1.1"

// raiseShield puts a relay before the node's native port that turns every reset
// into an orderly close. The embedded engine aborts when a connection is reset
// between queries, as happens whenever a client is killed.
func (n *Node) raiseShield() error {
	n.host = loopback
	if n.cluster.options.Unshielded || IsFullServer(n.Version) || runtime.GOOS != "linux" {
		return nil
	}
	n.host = shieldHost
	listener, err := net.Listen("tcp", n.DirectAddress())
	if err != nil {
		return err
	}
	n.relayFrom(listener)
	return nil
}

func (n *Node) relayFrom(listener net.Listener) {
	n.releases = append(n.releases, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayGently(client, n.nativePort)
		}
	}()
}

// relayGently ends when the server closes its side.
func relayGently(client net.Conn, port int) {
	defer client.Close()
	if secured, ok := client.(*tls.Conn); ok && secured.Handshake() != nil {
		return
	}
	server, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.ParseIP(loopback), Port: port})
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.CloseWrite()
	}()
	if _, err := io.Copy(client, server); err != nil {
		_, _ = io.Copy(io.Discard, server) // closing with bytes unread would be a reset
	}
}

// DirectAddress is the node's native-protocol address behind any Proxy.
func (n *Node) DirectAddress() string { return net.JoinHostPort(n.host, strconv.Itoa(n.nativePort)) }
