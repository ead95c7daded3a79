package config

import (
	"errors"
	"maps"
	"net/netip"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

const tlsKey = "tls"

// readTLS returns nil for plain text. more are the keys that only this section has.
func readTLS(v value, more keys) *tlsconn.Options {
	o := new(tlsconn.Options)
	if v.node.Kind != yaml.MappingNode {
		if v.boolean() {
			return o
		}
		return nil
	}
	readers := keys{
		"ca_file":              func(v value) { o.CA = convert(v, v.file.readFilled) },
		"cert_file":            func(v value) { o.Certificate = convert(v, v.file.readFilled) },
		"key_file":             func(v value) { o.Key = convert(v, v.file.readFilled) },
		"server_name":          func(v value) { o.ServerName = convert(v, parseTLSName) },
		"insecure_skip_verify": func(v value) { o.InsecureSkipVerify = v.boolean() },
	}
	maps.Copy(readers, more)
	faults := len(v.file.faults)
	given := v.read(readers)
	_, hasCertificate := given["cert_file"]
	_, hasKey := given["key_file"]
	if len(v.file.faults) > faults {
		return o
	}
	if hasCertificate != hasKey {
		v.fault("needs both cert_file and key_file, or neither; they may name one file")
	} else if _, err := o.Config(); err != nil {
		v.fault("%v", err)
	}
	return o
}

// readFilled is readSecret for a file that must not pass for a key left out.
func (f *file) readFilled(name string) (secret.Text, error) {
	text, err := f.readSecret(name)
	if err == nil && text == "" {
		return "", errors.New("names an empty file")
	}
	return text, err
}

func parseTLSName(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil && !hostName.MatchString(text) {
		return "", errors.New("must be a host name or an IP address, without a port")
	}
	return text, nil
}

func parsePort(text string) (string, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("must be a port from 1 to 65535")
	}
	return strconv.FormatUint(port, 10), nil
}
