package tlsconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
)

const certificateAdvice = "tls.cert_file and tls.key_file must hold a client certificate that the server accepts"

// Explain adds the remedy to a failure of TLS, and returns any other error as it is.
func Explain(err error) error {
	if advice := adviceOn(err); advice != "" {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

func adviceOn(err error) string {
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case unknownAuthority:
		return "put the authority of the server's certificate into tls.ca_file"
	case wrongName:
		return "dial a name that the certificate holds, or set tls.server_name"
	case notTLS, errors.Is(err, http.ErrSchemeMismatch):
		return "this port does not speak TLS"
	case isAlert(err) && strings.Contains(err.Error(), "certificate"): // Go does not export a peer's alerts
		return certificateAdvice
	default:
		return ""
	}
}

func isAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
