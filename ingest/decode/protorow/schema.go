package protorow

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

// scope is a file or a message, with the messages declared in it.
type scope struct {
	name    string
	message *schemarow.Type // nil for a file
	// declared lacks the entries of maps.
	declared []*scope
	// byIndex has what each message index may mean.
	byIndex [][]*scope
}

// isCalled reports whether name is the full name, or its last parts.
func (s *scope) isCalled(name string) bool {
	rest, found := strings.CutSuffix(s.name, name)
	return found && (rest == "" || rest[len(rest)-1] == '.')
}

// find returns the message of a full name, or of the end of just one.
func (s *scope) find(name string) (*schemarow.Type, error) {
	if name == "" && len(s.declared) == 1 {
		return s.declared[0].message, nil
	}
	name = strings.TrimPrefix(name, ".")
	var (
		names []string
		found []*schemarow.Type
	)
	for queue := s.declared; len(queue) > 0; queue = append(queue[1:len(queue):len(queue)], queue[0].declared...) {
		next := queue[0]
		if next.name == name {
			return next.message, nil
		}
		if names = append(names, next.name); next.isCalled(name) {
			found = append(found, next.message)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case names == nil:
		return nil, fmt.Errorf("it declares no message, so not %q", name)
	case name == "":
		return nil, fmt.Errorf("set schema.message to one of %s", strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("message %q is not exactly one of %s", name, strings.Join(names, ", "))
}

type converter struct {
	entries map[protoreflect.FullName]bool
	types   map[protoreflect.FullName]*schemarow.Type
}

func (c converter) scope(messages protoreflect.MessageDescriptors) *scope {
	s := &scope{}
	var written []*scope // with nil for an entry that is written out
	for i := range messages.Len() {
		switch m := messages.Get(i); {
		case m.IsMapEntry():
		case c.entries[m.FullName()]:
			written = append(written, nil)
		default:
			inner := c.scope(m.Messages())
			inner.name, inner.message = string(m.FullName()), c.message(m)
			s.declared, written = append(s.declared, inner), append(written, inner)
		}
	}
	s.byIndex = meanings(s.declared, written, messages.Len())
	return s
}

func (c converter) message(m protoreflect.MessageDescriptor) *schemarow.Type {
	if t := c.types[m.FullName()]; t != nil {
		return t
	}
	t := wellKnown(m.FullName())
	if c.types[m.FullName()] = t; t.Wire == wireMessage {
		c.addFields(t, m)
	}
	return t
}

func (c converter) addFields(t *schemarow.Type, m protoreflect.MessageDescriptor) {
	t.Fields = make([]schemarow.Field, m.Fields().Len())
	for i := range t.Fields {
		from, f := m.Fields().Get(i), &t.Fields[i]
		*f = schemarow.Field{
			Name: string(from.Name()), Aliases: []string{from.JSONName()}, Type: c.field(from),
			Index: i, Optional: from.HasPresence() && t.Kind != schemarow.Map,
		}
		f.Wire = f.Type.Wire
		if oneof := from.ContainingOneof(); oneof != nil {
			for j := range oneof.Fields().Len() {
				if rival := oneof.Fields().Get(j).Index(); rival != i {
					f.Rivals = append(f.Rivals, rival)
				}
			}
		}
		t.Numbers.Set(int64(from.Number()), f)
	}
}

func (c converter) field(f protoreflect.FieldDescriptor) *schemarow.Type {
	switch m := f.Message(); {
	case f.Cardinality() != protoreflect.Repeated:
		return c.single(f)
	case m != nil && (m.IsMapEntry() || c.entries[m.FullName()] && m.Fields().Len() == 2 && m.Fields().Get(0).Message() == nil && !m.Fields().Get(0).IsList()):
		// The type's fields are those of an entry.
		t := &schemarow.Type{Kind: schemarow.Map, Wire: wireRepeated}
		c.addFields(t, m)
		t.Elems = []*schemarow.Type{t.Fields[0].Type, t.Fields[1].Type}
		return t
	}
	return &schemarow.Type{Kind: schemarow.Array, Wire: wireRepeated, Elems: []*schemarow.Type{c.single(f)}}
}

func (c converter) single(f protoreflect.FieldDescriptor) *schemarow.Type {
	if f.Message() != nil {
		return c.message(f.Message())
	}
	enum := f.Enum()
	if enum == nil {
		return primitive(f.Kind())
	}
	if c.types[enum.FullName()] == nil {
		t := &schemarow.Type{Kind: schemarow.Enum, Wire: wireInt32}
		if enum.FullName() == "google.protobuf.NullValue" {
			t.Kind = schemarow.Null
		}
		// Of several names for one number, the first counts.
		for i := enum.Values().Len() - 1; i >= 0; i-- {
			value := enum.Values().Get(i)
			t.Symbols.Set(int64(value.Number()), []byte(value.Name()))
		}
		c.types[enum.FullName()] = t
	}
	return c.types[enum.FullName()]
}

func primitive(kind protoreflect.Kind) *schemarow.Type {
	return map[protoreflect.Kind]*schemarow.Type{
		protoreflect.BoolKind:     {Kind: schemarow.Bool, Wire: wireVarint},
		protoreflect.Int32Kind:    {Kind: schemarow.Int, Wire: wireInt32},
		protoreflect.Int64Kind:    {Kind: schemarow.Int, Wire: wireVarint},
		protoreflect.Uint32Kind:   {Kind: schemarow.Int, Wire: wireUint32},
		protoreflect.Uint64Kind:   {Kind: schemarow.Uint, Wire: wireVarint},
		protoreflect.Sint32Kind:   {Kind: schemarow.Int, Wire: wireZigzag},
		protoreflect.Sint64Kind:   {Kind: schemarow.Int, Wire: wireZigzag},
		protoreflect.Fixed32Kind:  {Kind: schemarow.Int, Wire: wireFixed32},
		protoreflect.Sfixed32Kind: {Kind: schemarow.Int, Wire: wireSigned32},
		protoreflect.Fixed64Kind:  {Kind: schemarow.Uint, Wire: wireFixed64},
		protoreflect.Sfixed64Kind: {Kind: schemarow.Int, Wire: wireFixed64},
		protoreflect.FloatKind:    {Kind: schemarow.Float32, Wire: wireFixed32},
		protoreflect.DoubleKind:   {Kind: schemarow.Float64, Wire: wireFixed64},
		protoreflect.StringKind:   {Kind: schemarow.String, Wire: wireBytes},
		protoreflect.BytesKind:    {Kind: schemarow.Bytes, Wire: wireBytes},
	}[kind]
}
