package testcluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"html"
	"net"
	"strconv"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
)

const tlsXML = `<tcp_port_secure>%d</tcp_port_secure>
<openSSL><server>
  <certificateFile>%[2]s</certificateFile><privateKeyFile>%[2]s</privateKeyFile><caConfig>%s</caConfig>
  <verificationMode>%s</verificationMode><loadDefaultCAFile>false</loadDefaultCAFile>
</server></openSSL>
`

// ServeTLS gives the node a native port with TLS under a name, and returns its address.
// With mutual it admits only the authority's clients. A full server restarts to open the
// port itself; the embedded engine gets a relay. The cluster definitions go on listing the plain port.
func (n *Node) ServeTLS(ctx context.Context, authority *certs.Authority, mutual bool, name string) (string, error) {
	var port int
	if err := n.reserve(&port); err != nil {
		return "", err
	}
	address := net.JoinHostPort(n.host, strconv.Itoa(port))
	if !IsFullServer(n.Version) {
		listener, err := tls.Listen("tcp", address, authority.Server(mutual, name))
		if err == nil {
			n.relayFrom(listener)
		}
		return address, err
	}
	pair, mode := authority.Issue(name), "none"
	if mutual {
		mode = "strict"
	}
	n.tlsXML = fmt.Sprintf(tlsXML, port, html.EscapeString(n.path("node.pem")), html.EscapeString(n.path("ca.pem")), mode)
	if err := errors.Join(n.write("node.pem", pair.Certificate+pair.Key), n.write("ca.pem", authority.Certificate)); err != nil {
		return "", err
	}
	return address, n.configureAndStart(ctx)
}
