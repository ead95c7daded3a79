package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// AdminListen reads admin.listen and ignores the faults of other sections, for
// an operator who has neither the service's variables nor its secret files.
func AdminListen(path string) (string, error) {
	text, err := readFile(path)
	if err != nil {
		return "", fmt.Errorf("reading the configuration: %w", err)
	}
	f := &file{path: path}
	root := f.document(text)
	if root == nil {
		return "", f.err()
	}
	c := readConfig(f.value("", root.Line, root))
	if root.Kind == yaml.MappingNode {
		f.faults = slices.DeleteFunc(f.faults, func(other fault) bool { return !strings.HasPrefix(other.message, "admin") })
	}
	return c.Admin.Listen, f.err()
}
