package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// maxValues stops aliases from multiplying a small file without bound.
	// A long text counts as several values.
	maxValues     = 100_000
	bytesPerValue = 100

	quoteAdvice = "a value that starts with *, & or ! needs quotes, unless it names an earlier anchor"
)

// file collects the faults of one file, so that all are reported at once.
type file struct {
	path   string
	faults []fault
	values int
}

type fault struct {
	line    int
	message string
}

func (f *file) add(line int, message string) { f.faults = append(f.faults, fault{line, message}) }

func (f *file) isTooLarge() bool { return f.values > maxValues }

func (f *file) err() error {
	if f.isTooLarge() {
		return fmt.Errorf("%s: more than %d values once aliases are followed, or an anchor that holds itself", f.path, maxValues)
	}
	slices.SortStableFunc(f.faults, func(a, b fault) int { return a.line - b.line })
	errs := make([]error, len(f.faults))
	for i, fault := range f.faults {
		errs[i] = fmt.Errorf("%s:%d: %s", f.path, fault.line, fault.message)
	}
	return errors.Join(errs...)
}

// value is a node of the document. Its readers record a fault and return the
// zero value for anything they cannot use.
type value struct {
	file *file
	key  string // from the root, as in pipelines[0].batch
	line int
	node *yaml.Node
}

func (f *file) value(key string, line int, node *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	f.values += 1 + (len(key)+len(node.Value))/bytesPerValue
	return value{file: f, key: key, line: line, node: node}
}

func (v value) child(name string, line int, node *yaml.Node) value {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		name = strconv.Quote(name)
	}
	if v.key != "" {
		name = v.key + "." + name
	}
	return v.file.value(name, line, node)
}

func (v value) fault(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if v.key != "" {
		message = v.key + ": " + message
	}
	v.file.add(v.line, message)
}

// isNull holds for a key with nothing after it, which counts as not given.
// After an anchor, nothing is more likely an unquoted password that starts with &.
func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" && node.Anchor == ""
}

// items returns a list's elements; anything else stands for a list of one.
func (v value) items() []value {
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	var items []value
	for i, node := range v.node.Content {
		if v.file.isTooLarge() {
			break
		}
		items = append(items, v.file.value(fmt.Sprintf("%s[%d]", v.key, i), node.Line, node))
	}
	return items
}

type entry struct {
	name string
	value
}

// entries returns a mapping's pairs, those of its merge keys (<<) included.
func (v value) entries() (entries []entry, ok bool) {
	if v.node.Kind != yaml.MappingNode {
		v.fault("must be a mapping of keys to values, with a space after each colon")
		return nil, false
	}
	lines := map[string]int{}
	v.collect(v.node, lines, &entries)
	return entries, true
}

// collect adds the pairs of a mapping whose names have no line yet.
func (v value) collect(mapping *yaml.Node, lines map[string]int, entries *[]entry) {
	var merged []value
	own := map[string]bool{}
	for i := 0; i+1 < len(mapping.Content) && !v.file.isTooLarge(); i += 2 {
		key, node := mapping.Content[i], mapping.Content[i+1]
		child := v.child(key.Value, key.Line, node)
		switch {
		case key.Kind != yaml.ScalarNode:
			v.file.add(key.Line, "a key must be a plain name")
		case mapping.Style&yaml.FlowStyle != 0 && isNull(node) && node.Value == "":
			// The name is not shown, as it may be the tail of a password.
			v.file.add(key.Line, "a key inside { } has no value: put a space after each colon, and quotes around text with commas")
		case key.ShortTag() == "!!merge":
			merged = append(merged, child.items()...)
		case own[key.Value]:
			child.fault("is given twice, first on line %d", lines[key.Value])
		case lines[key.Value] == 0:
			own[key.Value], lines[key.Value] = true, key.Line
			*entries = append(*entries, entry{key.Value, child})
		}
	}
	for _, source := range merged {
		if source.node.Kind != yaml.MappingNode {
			source.fault("must be an alias of a mapping")
			continue
		}
		v.collect(source.node, lines, entries)
	}
}

// keys gives a reader for each key that a mapping may have.
type keys map[string]func(value)

// read hands each of a mapping's values to its reader, and returns those given.
// A required "a|b" is met by either.
func (v value) read(readers keys, required ...string) map[string]value {
	entries, ok := v.entries()
	if !ok {
		return nil
	}
	given, misspelt := map[string]value{}, map[string]bool{}
	for _, e := range entries {
		reader, known := readers[e.name]
		switch {
		case !known:
			names := slices.Sorted(maps.Keys(readers))
			if meant := closest(e.name, names); meant != "" {
				misspelt[meant] = true
				e.fault("unknown key; did you mean %s?", meant)
			} else {
				e.fault("unknown key; the keys here are %s", strings.Join(names, ", "))
			}
		case e.name == tlsKey && isNull(e.node): // to count it as not given would mean plain text
			e.fault("has no value: write true or false, or the keys below it")
		case !isNull(e.node):
			given[e.name] = e.value
			reader(e.value)
		}
	}
	for _, choice := range required {
		names := strings.Split(choice, "|")
		if !slices.ContainsFunc(names, func(name string) bool { return given[name].node != nil || misspelt[name] }) {
			v.child(names[0], v.line, v.node).fault("is required")
		}
	}
	return given
}

// closest returns the name that typed is most likely a slip for, or "".
func closest(typed string, names []string) string {
	typed = strings.ToLower(typed)
	best, least := "", 3
	for _, name := range names {
		if len(typed) > len(name)+least {
			continue
		}
		if d := editDistance(typed, name); d < least {
			best, least = name, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
