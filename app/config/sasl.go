package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/internal/kafka"
)

// readSASL completes s, whose TLS has been read.
func readSASL(v value, s *kafka.Security) {
	login, allowPlaintext := &s.SASL, false
	given := v.read(keys{
		"mechanism":       func(v value) { login.Mechanism = convert(v, parseMechanism) },
		"user":            func(v value) { login.User = v.text() },
		"password":        func(v value) { login.Password = v.filledSecret() },
		"password_file":   func(v value) { login.Password = convert(v, v.file.readFilled) },
		"oauth":           func(v value) { login.OAuth = readOAuth(v) },
		"allow_plaintext": func(v value) { allowPlaintext = v.boolean() },
	}, "mechanism")
	exclusive(given, "password", "password_file")

	why := "mechanism " + login.Mechanism
	switch login.Mechanism {
	case "": // already at fault
		return
	case kafka.OAuthBearer:
		v.demand(given, why, "oauth")
		forbid(given, why, "user", "password", "password_file")
	case kafka.MSKIAM:
		forbid(given, why, "user", "password", "password_file", "oauth")
	default:
		v.demand(given, why, "user", "password|password_file")
		forbid(given, why, "oauth")
	}
	const waiver = "or kafka.sasl.allow_plaintext if the network is trusted"
	if s.ExposesLogin() && !allowPlaintext {
		given["mechanism"].fault("%s would show the login to anyone on the network: set kafka.tls, %s", login.Mechanism, waiver)
	}
	if isPlainHTTP(login.OAuth.TokenURL) && !allowPlaintext {
		given["oauth"].fault("token_url would show the client secret to anyone on the network: use https, %s", waiver)
	}
}

func parseMechanism(text string) (string, error) {
	all := []string{kafka.Plain, kafka.ScramSHA256, kafka.ScramSHA512, kafka.OAuthBearer, kafka.MSKIAM}
	bare := strings.NewReplacer("-", "", "_", "").Replace
	at := slices.IndexFunc(all, func(name string) bool { return strings.EqualFold(bare(name), bare(text)) })
	if at < 0 {
		return "", fmt.Errorf("must be one of: %s", strings.Join(all, ", "))
	}
	return all[at], nil
}

func readOAuth(v value) (o kafka.OAuth) {
	given := v.read(keys{
		"token_file": func(v value) {
			o.TokenFile = convert(v, func(name string) (string, error) {
				path, _, err := v.file.readBeside(name)
				return path, err
			})
		},
		"token_url":          func(v value) { o.TokenURL = convert(v, checkTokenURL) },
		"client_id":          func(v value) { o.ClientID = v.text() },
		"client_secret":      func(v value) { o.ClientSecret = v.filledSecret() },
		"client_secret_file": func(v value) { o.ClientSecret = convert(v, v.file.readFilled) },
		"scopes":             func(v value) { o.Scopes = convertList(v, func(scope string) (string, error) { return scope, nil }) },
		"parameters":         func(v value) { o.Parameters = v.texts() },
		"extensions":         func(v value) { o.Extensions = v.texts() },
		tlsKey:               func(v value) { o.TLS = readTLS(v, nil) },
	}, "token_url|token_file")
	exclusive(given, "client_secret", "client_secret_file")
	if _, fromFile := given["token_file"]; fromFile {
		forbid(given, "token_file", "token_url", "client_id", "client_secret", "client_secret_file", "scopes", "parameters", tlsKey)
	} else if o.TokenURL != "" {
		v.demand(given, "token_url", "client_id", "client_secret|client_secret_file")
		checkScheme(given, o.TLS != nil, o.TokenURL)
	}
	return o
}

func checkTokenURL(text string) (string, error) {
	return text, checkURL(text, "https://login.example.com/oauth/token", "client_id and client_secret")
}

// checkURL wants a URL like example, whose login stands in the given keys.
func checkURL(text, example, loginKeys string) error {
	switch parsed, err := url.Parse(text); {
	case err != nil, parsed.Scheme != "http" && parsed.Scheme != "https", parsed.Host == "":
		return errors.New("must be a URL such as " + example)
	case parsed.User != nil:
		return errors.New("may not hold a login, since errors quote it: use " + loginKeys)
	}
	return nil
}

func isPlainHTTP(address string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(address)), "http:")
}

// checkScheme refuses a tls key that a URL's scheme would overrule.
func checkScheme(given map[string]value, secured bool, urls ...string) {
	v, ok := given[tlsKey]
	switch {
	case !ok || !slices.ContainsFunc(urls, func(address string) bool { return isPlainHTTP(address) == secured }):
	case secured:
		v.fault("needs a URL that starts with https://")
	default:
		v.fault("cannot be off for a URL that starts with https://")
	}
}

// demand records a fault for each choice, written "a|b", of which no key is given.
func (v value) demand(given map[string]value, why string, choices ...string) {
	for _, choice := range choices {
		names := strings.Split(choice, "|")
		if !slices.ContainsFunc(names, func(name string) bool { return given[name].node != nil }) {
			v.fault("%s needs %s", why, strings.Join(names, " or "))
		}
	}
}

func forbid(given map[string]value, why string, names ...string) {
	for _, name := range names {
		if v, ok := given[name]; ok {
			v.fault("has no use with %s: remove it", why)
		}
	}
}
