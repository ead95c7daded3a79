package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/internal/secret"
)

var (
	reference  = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_][A-Za-z0-9_]*\})?`)
	bareNumber = regexp.MustCompile(`^[0-9.]+$`)
	hostName   = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	kafkaName  = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

// verbatim returns a scalar's text with its ${NAME} references expanded. This
// happens after parsing and only once, so a variable's text is never syntax.
func (v value) verbatim() (text string, ok bool) {
	switch node := v.node; {
	case node.Kind != yaml.ScalarNode:
		v.fault("must be a single value; text that starts with [ or { needs quotes")
		return "", false
	case !strings.HasPrefix(node.ShortTag(), "!!") || node.Style&yaml.TaggedStyle != 0 && node.ShortTag() != "!!str",
		node.Anchor != "" && node.Value == "" && node.Style == 0:
		v.fault(quoteAdvice)
		return "", false
	case node.ShortTag() == "!!null":
		return "", true
	}
	ok = true
	text = reference.ReplaceAllStringFunc(v.node.Value, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			v.fault("has a ${ that is not of the form ${NAME}; write $${ for the characters themselves")
			ok = false
			return ""
		}
		name := match[len("${") : len(match)-len("}")]
		text, set := os.LookupEnv(name)
		if !set {
			v.fault("the environment variable %s is not set", name)
			ok = false
		}
		return text
	})
	return text, ok
}

// optionalText is for the keys where an empty value means the same as none.
func (v value) optionalText() string {
	text, _ := v.verbatim()
	return strings.TrimSpace(text)
}

// secret keeps the spaces around a text, which may be empty.
func (v value) secret() secret.Text {
	text, _ := v.verbatim()
	return secret.Text(text)
}

func (v value) filledSecret() secret.Text {
	text, ok := v.verbatim()
	if ok && text == "" {
		v.fault("is empty")
	}
	return secret.Text(text)
}

// texts reads a mapping whose keys are the user's to choose.
func (v value) texts() map[string]string {
	entries, _ := v.entries()
	texts := map[string]string{}
	for _, e := range entries {
		texts[e.name] = e.text()
	}
	return texts
}

// convert reads a scalar that may not be empty. The errors of from must not quote it.
func convert[T any](v value, from func(string) (T, error)) (result T) {
	text, ok := v.verbatim()
	if !ok {
		return result
	}
	if text = strings.TrimSpace(text); text == "" {
		v.fault("is empty")
		return result
	}
	converted, err := from(text)
	if err != nil {
		v.fault("%v", err)
		return result
	}
	return converted
}

// convertList reads a list of distinct names. Kafka's own tools separate them
// with commas, so that works too.
func convertList(v value, from func(string) (string, error)) []string {
	var list []string
	seen := map[string]bool{}
	for _, item := range v.nonEmptyItems() {
		list = append(list, convert(item, func(text string) (names []string, err error) {
			for part := range strings.SplitSeq(text, ",") {
				name, err := from(strings.TrimSpace(part))
				if err != nil {
					return nil, err
				}
				if !seen[name] {
					seen[name] = true
					names = append(names, name)
				}
			}
			return names, nil
		})...)
	}
	return list
}

func (v value) nonEmptyItems() []value {
	items := v.items()
	if len(items) == 0 {
		v.fault("is an empty list")
	}
	return items
}

func (v value) text() string {
	return convert(v, func(text string) (string, error) { return text, nil })
}

func (v value) oneOf(choices ...string) string {
	return convert(v, func(text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(choices, text) {
			return "", fmt.Errorf("must be one of: %s", strings.Join(choices, ", "))
		}
		return text, nil
	})
}

func (v value) boolean() bool {
	return convert(v, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return false, errors.New("must be true or false")
	})
}

func (v value) integer(least int) int {
	return convert(v, func(text string) (int, error) { return parseInteger(text, least) })
}

func parseInteger(text string, least int) (int, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || int(n) < least {
		return 0, fmt.Errorf("must be a whole number from %d to %d", least, math.MaxInt32)
	}
	return int(n), nil
}

func (v value) duration() time.Duration {
	return convert(v, func(text string) (time.Duration, error) {
		if bareNumber.MatchString(text) {
			return 0, errors.New("needs a unit, as in 500ms, 5s or 2m")
		}
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || d <= 0 {
			return 0, errors.New("must be a duration above zero, such as 500ms, 5s or 2m")
		}
		return d, nil
	})
}

func (v value) size(least uint64) int64 {
	return convert(v, func(text string) (int64, error) {
		if bareNumber.MatchString(text) {
			return 0, errors.New("needs a unit, as in 512MiB or 2GiB")
		}
		size, err := humanize.ParseBytes(text)
		// The library would read a decimal comma as a separator of thousands.
		if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
			return 0, errors.New("must be a size such as 512MiB or 1.5GiB")
		}
		if size < least {
			return 0, fmt.Errorf("must be at least %s", strings.ReplaceAll(humanize.IBytes(least), " ", ""))
		}
		return int64(size), nil
	})
}

func parseKafkaName(text string) (string, error) {
	if !kafkaName.MatchString(text) || text == "." || text == ".." {
		return "", errors.New("must be 1 to 249 letters, digits, dots, dashes or underscores")
	}
	return text, nil
}

// addressWithPort returns a reader of host:port that supplies a missing port.
// With an empty defaultPort, such an address is returned as a bare host.
func addressWithPort(defaultPort string) func(string) (string, error) {
	return func(text string) (string, error) {
		host, port, err := splitAddress(text, defaultPort)
		switch {
		case err != nil:
			return "", err
		case host == "" || port == "0":
			return "", errors.New("needs a host, and a port other than 0")
		case port == "":
			return host, nil
		default:
			return net.JoinHostPort(host, port), nil
		}
	}
}

func splitAddress(text, defaultPort string) (host, port string, err error) {
	if strings.Contains(text, "://") {
		return "", "", errors.New("must be host:port, not a URL")
	}
	if host, port, err = net.SplitHostPort(text); err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), defaultPort
	} else if number, err := strconv.ParseUint(port, 10, 16); err == nil {
		port = strconv.FormatUint(number, 10)
	} else {
		return "", "", errors.New("must be host:port with a port up to 65535")
	}
	if _, err := netip.ParseAddr(host); err != nil && host != "" && (!hostName.MatchString(host) || bareNumber.MatchString(host)) {
		return "", "", errors.New("must be host:port, or a host alone")
	}
	return host, port, nil
}
