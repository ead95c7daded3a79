package protorow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
	"github.com/chute-ingest/chute/internal/registry"
)

// loadMessage compiles a file. Imports are looked for in its directory and those above.
func loadMessage(path, name string) (*schemarow.Type, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	file, err := compile(filepath.Base(path), func(name string) ([]byte, error) {
		for dir := filepath.Dir(absolute); ; dir = filepath.Dir(dir) {
			if text, err := os.ReadFile(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
				return text, err
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("%s is not a Protobuf schema: %w", path, err)
	}
	t, err := file.find(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func parse(schema registry.Schema) (*scope, error) {
	const top = "(schema)"
	texts := map[string]string{top: schema.Text}
	for _, reference := range schema.References {
		texts[reference.Name] = reference.Text
	}
	return compile(top, func(name string) ([]byte, error) {
		if text, found := texts[name]; found {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
}

// sources gives the compiler its files, one at a time.
type sources struct {
	read func(name string) ([]byte, error)
	// missing is the imports that were not found.
	missing []string
	// entries is the messages that are marked by hand as those of a map.
	entries map[protoreflect.FullName]bool
}

func compile(name string, read func(name string) ([]byte, error)) (*scope, error) {
	s := &sources{read: read, entries: map[protoreflect.FullName]bool{}}
	compiler := protocompile.Compiler{Resolver: s, MaxParallelism: 1}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil && s.missing != nil {
		return nil, fmt.Errorf("%w (imports not found: %s)", err, strings.Join(s.missing, ", "))
	} else if err != nil {
		return nil, err
	}
	c := converter{entries: s.entries, types: map[protoreflect.FullName]*schemarow.Type{}}
	return c.scope(files[0].Messages()), nil
}

// FindFileByPath takes an import that is nowhere to be found as empty. Most such declare
// only options, and a type that is missing is an error of its own.
func (s *sources) FindFileByPath(name string) (protocompile.SearchResult, error) {
	if strings.HasPrefix(name, "google/protobuf/") {
		if file := builtIn(name); file != nil {
			return protocompile.SearchResult{Desc: file}, nil
		}
	}
	text, err := s.read(name)
	switch {
	case err == nil:
	case !errors.Is(err, fs.ErrNotExist):
		return protocompile.SearchResult{}, err
	case builtIn(name) != nil:
		return protocompile.SearchResult{Desc: builtIn(name)}, nil
	case name == confluentDecimalPath:
		text = []byte(confluentDecimal)
	default:
		s.missing = append(s.missing, name)
	}
	result, err := parseFile(name, text)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	return protocompile.SearchResult{ParseResult: result}, s.dropOptions(result.FileDescriptorProto())
}

// parseFile allows the option map_entry, which Confluent's Java client writes out.
func parseFile(name string, text []byte) (parser.Result, error) {
	tree, err := parser.Parse(name, bytes.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return nil, err
	}
	result, err := parser.ResultFromAST(tree, true, reporter.NewHandler(reporter.NewReporter(func(err reporter.ErrorWithPos) error {
		if strings.Contains(err.Error(), "map_entry option should not be set explicitly") {
			return nil
		}
		return err
	}, nil)))
	if errors.Is(err, reporter.ErrInvalidSource) { // only what was allowed has been reported
		return result, nil
	}
	return result, err
}

// dropOptions removes map_entry and every custom option: none changes the encoding.
func (s *sources) dropOptions(file *descriptorpb.FileDescriptorProto) error {
	drop := func(name protoreflect.FullName, element proto.Message) error {
		m := element.ProtoReflect()
		field := m.Descriptor().Fields().ByName("options")
		if !m.Has(field) {
			return nil
		}
		options := m.Mutable(field).Message()
		list := options.Mutable(options.Descriptor().Fields().ByName("uninterpreted_option")).List()
		kept := 0
		for i := range list.Len() {
			option := list.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption)
			if option.GetName()[0].GetNamePart() == "map_entry" {
				s.entries[name] = option.GetIdentifierValue() == "true"
			} else if !slices.ContainsFunc(option.GetName(), (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension) {
				list.Set(kept, list.Get(i))
				kept++
			}
		}
		list.Truncate(kept)
		return nil
	}
	return errors.Join(drop("", file), walk.DescriptorProtos(file, drop))
}
