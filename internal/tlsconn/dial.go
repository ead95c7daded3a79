package tlsconn

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync/atomic"
	"time"
)

// goodbyeTimeout bounds the closing alert, for which a stalled peer has no room.
const goodbyeTimeout = 100 * time.Millisecond

// Dial connects over TCP and, unless config is nil, completes a handshake, all
// within the dialer's timeout. It does not change config. Every failure is a
// *net.OpError of "dial": nothing of the caller's has been sent.
func Dial(ctx context.Context, dialer net.Dialer, address string, config *tls.Config) (net.Conn, error) {
	if dialer.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dialer.Timeout)
		defer cancel()
	}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil || config == nil {
		return socket, err
	}
	c := newConn(socket, address, config)
	if err := c.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: socket.RemoteAddr(), Err: c.explainHandshake(ctx, err)}
	}
	return c, nil
}

// conn explains a refused client certificate, of which TLS 1.3 tells only after the handshake.
type conn struct {
	*tls.Conn
	// unproven holds from the server's request for a certificate until its first data.
	unproven atomic.Bool
}

func newConn(socket net.Conn, address string, config *tls.Config) *conn {
	c, own := new(conn), config.Clone()
	if own.ServerName == "" {
		own.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
	}
	own.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		c.unproven.Store(true)
		if config.GetClientCertificate == nil {
			return new(tls.Certificate), nil
		}
		return config.GetClientCertificate(request)
	}
	c.Conn = tls.Client(socket, own)
	return c
}

// explainHandshake, like explainRefusal, does not wrap a hang-up: franz-go would replace the text with a guess.
func (c *conn) explainHandshake(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("TLS handshake: %w; does this port speak TLS?", context.Cause(ctx))
	case c.unproven.Load():
		return c.explainRefusal(err)
	case isHangUp(err):
		return fmt.Errorf("the server hung up during the TLS handshake (%s); does this port speak TLS?", err.Error())
	default:
		return Explain(err)
	}
}

func (c *conn) explainRefusal(err error) error {
	switch {
	case !c.unproven.Load():
		return err
	case isAlert(err): // under TLS 1.2 it may say no more than "handshake failure"
		return fmt.Errorf("%w; %s", err, certificateAdvice)
	case isHangUp(err):
		return fmt.Errorf("the server asked for a client certificate and then hung up (%s); %s", err.Error(), certificateAdvice)
	default:
		return Explain(err)
	}
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.unproven.Load() {
		c.unproven.Store(false)
	}
	if err != nil {
		err = c.explainRefusal(err)
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		err = c.explainRefusal(err)
	}
	return n, err
}

func (c *conn) Close() error {
	defer time.AfterFunc(goodbyeTimeout, func() { _ = c.NetConn().Close() }).Stop()
	return c.Conn.Close()
}
