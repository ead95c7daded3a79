package conn

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/ClickHouse/ch-go"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

func TestAnAddressHasItsOwnTLSNameAndItsPeerDecidesTheCompression(t *testing.T) {
	authority := certs.NewAuthority("ca")
	listener, err := tls.Listen("tcp", "127.0.0.1:0", authority.Server(false, "own.example"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = conn.Read(make([]byte, 1))
		}
	}()
	address := listener.Addr().String()
	o := Options{TLS: &tlsconn.Options{CA: secret.Text(authority.Certificate), ServerName: "common.example"}}.WithTLSNames(map[string]string{address: "own.example"})
	if other, err := o.tlsConfig("other:9440"); err != nil || other.ServerName != "common.example" {
		t.Errorf("another address: %v, %v", other, err)
	}
	config, err := o.tlsConfig(address)
	if err != nil {
		t.Fatal(err)
	}
	socket, err := tlsconn.Dial(t.Context(), net.Dialer{}, address, config)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if got := compression("auto", socket); got != ch.CompressionDisabled {
		t.Errorf("loopback is compressed with %v", got)
	}
}
