// Package fieldpath reads the paths by which a mapping names the fields of a record.
package fieldpath

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Split takes a path apart: properties.mag, geometry.coordinates[0], or with
// a key that holds a dot or a bracket, labels."app.name" or labels["app.name"].
// Inside quotes, single or double, a doubled quote stands for one. A leading $. is
// dropped, as it is how JSONPath says the same.
func Split(text string) ([]string, error) {
	var steps []string
	rest := strings.TrimSpace(text)
	if strings.HasPrefix(rest, "$.") || strings.HasPrefix(rest, "$[") {
		rest = strings.TrimPrefix(rest[1:], ".")
	}
	for afterDot := true; afterDot || rest != ""; {
		var (
			step string
			err  error
		)
		switch {
		case strings.HasPrefix(rest, "["):
			step, rest, err = cutBracket(rest[1:])
		case !afterDot:
			err = errors.New("expected a dot or a bracket after a quote or a bracket")
		default:
			step, rest, err = cutKey(rest)
		}
		if err != nil {
			return nil, fmt.Errorf("path %q: %w", text, err)
		}
		steps = append(steps, step)
		rest, afterDot = strings.CutPrefix(rest, ".")
	}
	return steps, nil
}

func isQuoted(text string) bool { return strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") }

func cutKey(text string) (key, rest string, err error) {
	if isQuoted(text) {
		return cutQuoted(text)
	}
	end := strings.IndexAny(text+".", ".[]")
	if end == 0 {
		return "", "", errors.New("a key is missing")
	}
	return text[:end], text[end:], nil
}

func cutBracket(text string) (step, rest string, err error) {
	if isQuoted(text) {
		if step, rest, err = cutQuoted(text); err != nil {
			return "", "", err
		}
	} else {
		end := strings.IndexByte(text+"]", ']')
		index, err := strconv.ParseUint(text[:end], 10, 31)
		if err != nil {
			return "", "", errors.New("brackets hold an index from 0 or a key in quotes")
		}
		step, rest = strconv.FormatUint(index, 10), text[end:]
	}
	rest, closed := strings.CutPrefix(rest, "]")
	if !closed {
		return "", "", errors.New("a bracket is not closed")
	}
	return step, rest, nil
}

func cutQuoted(text string) (key, rest string, err error) {
	mark := text[:1]
	var parts []string
	for rest = text; strings.HasPrefix(rest, mark); {
		part, after, closed := strings.Cut(rest[1:], mark)
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		parts, rest = append(parts, part), after
	}
	return strings.Join(parts, mark), rest, nil
}
