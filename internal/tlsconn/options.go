// Package tlsconn makes verified TLS connections, and says why one failed.
// It does not know what is spoken over them.
package tlsconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/chute-ingest/chute/internal/secret"
)

// Options are plain data, so that two configurations can be compared. The zero
// value verifies a server against the system's authorities.
type Options struct {
	// CA, Certificate and Key are PEM. All count as secret, since one file may hold all.
	CA, Certificate, Key secret.Text
	// ServerName is expected in place of the host that is dialled.
	ServerName         string
	InsecureSkipVerify bool
}

// String keeps fmt from opening a nested pointer, where it would skip the masks.
func (Options) String() string { return "[TLS options]" }

// Config checks the options. Its errors quote none of them.
func (o Options) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: o.ServerName, InsecureSkipVerify: o.InsecureSkipVerify}
	if o.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(o.CA)) {
			return nil, errors.New("ca_file holds no certificate in PEM form; convert a DER, JKS or PKCS #12 file first")
		}
	}
	if o.Certificate == "" && o.Key == "" {
		return config, nil
	}
	pair, err := o.keyPair()
	if err != nil {
		return nil, err
	}
	// Left to itself, Go offers nothing to a server that names other authorities, which hides the cause.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}

func (o Options) keyPair() (tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(o.Certificate), []byte(o.Key))
	switch key := string(o.Key); {
	case err == nil:
		return pair, nil
	case !strings.Contains(string(o.Certificate), "-----BEGIN CERTIFICATE-----"):
		return pair, errors.New("cert_file holds no certificate in PEM form")
	case !strings.Contains(key, "PRIVATE KEY-----"):
		return pair, errors.New("key_file holds no private key in PEM form")
	case strings.Contains(key, "BEGIN ENCRYPTED"), strings.Contains(key, ",ENCRYPTED"):
		return pair, errors.New("key_file is encrypted: decrypt it with openssl pkey")
	default:
		return pair, errors.New("key_file is not the key of the first certificate in cert_file, or one of them is damaged")
	}
}

// Subject is whom the client's certificate names, or empty without one.
func (o Options) Subject() string {
	pair, err := o.keyPair()
	if err != nil {
		return ""
	}
	return pair.Leaf.Subject.String()
}
