package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

const maxFileSize = 1 << 20

// Load reads and checks the file at path. Its error lists every fault, one a
// line, as "file:line: key: what is wrong". It never quotes a value, so no
// secret reaches a log.
func Load(path string) (*Config, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	return parse(path, text)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, &os.PathError{Op: "read", Path: path, Err: errors.New("the file is larger than 1MiB")}
	}
	return text, err
}

func parse(path string, text []byte) (*Config, error) {
	f := &file{path: path}
	var config *Config
	if root := f.document(text); root != nil {
		config = readConfig(f.value("", root.Line, root))
	}
	if f.err() == nil {
		return config, nil
	}
	f.addPastingFaults(text)
	return nil, f.err()
}

// addPastingFaults names what text brings along from a web page or a chat. It is for
// a file that has failed, as a sound one may hold the same inside a value.
func (f *file) addPastingFaults(text []byte) {
	noBreak := regexp.MustCompile(`^[\w :-]*\x{A0}`)
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n") {
		switch {
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			f.add(i+1, "a Markdown fence is not YAML: remove this line")
		case noBreak.MatchString(line):
			f.add(i+1, "a no-break space (U+00A0) is not a space to YAML: type an ordinary one")
		}
	}
}

// document returns the file's one YAML document, or nil after a fault.
func (f *file) document(text []byte) *yaml.Node {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root == nil {
				f.add(1, "the file is empty: it needs kafka, clickhouse and pipelines")
			}
			return root
		case err != nil:
			f.addSyntaxError(err, text)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			f.add(document.Content[0].Line, "a second YAML document starts here: remove the --- before it")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

func (f *file) addSyntaxError(err error, text []byte) {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		f.add(1, "not valid YAML")
		return
	}
	line, message := syntax.Mark.Line, syntax.Message
	if line == 0 {
		line = 1 + bytes.Count(text[:min(syntax.Mark.Index, len(text))], []byte("\n"))
	}
	// These messages quote the input, which may be an unquoted password.
	if strings.Contains(message, "anchor") || strings.Contains(message, "alias") ||
		strings.Contains(message, "tag") || strings.Contains(message, "cannot construct") {
		message = quoteAdvice
	}
	if start := syntax.ContextMark.Line; start > 0 && start < line {
		message += fmt.Sprintf(" (%s that starts on line %d)", syntax.ContextMsg, start)
	}
	if lines := bytes.Split(text, []byte("\n")); line <= len(lines) {
		if strings.Contains(syntax.ContextMsg, "flow") && bytes.Contains(lines[line-1], []byte("${")) {
			message += `; inside [ ] or { }, write "${NAME}" in quotes`
		}
		if bytes.HasPrefix(bytes.TrimLeft(lines[line-1], " "), []byte("\t")) {
			message += "; indent with spaces, not tabs"
		}
	}
	f.add(line, "not valid YAML: "+message)
}
