package avrorow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
	"github.com/chute-ingest/chute/internal/registry"
)

// How values are written.
const (
	wireNone    uint8 = iota
	wireBool          // a byte
	wireLong          // a zigzag varint
	wireFloat         // 4 bytes
	wireDouble        // 8 bytes
	wireBytes         // a length and bytes
	wireFixed         // Size bytes
	wireEnum          // an index below Size
	wireBig           // bytes that hold the bytes of a decimal and its scale
	wireScaled        // a scale and the bytes of a decimal
	wireComplex       // as its kind says
)

func parse(schema registry.Schema) (*schemarow.Type, error) {
	var (
		cache avro.SchemaCache
		texts []string
		t     *schemarow.Type
	)
	for _, reference := range schema.References {
		// One schema may be known under several subjects, but can be defined only once.
		if !slices.Contains(texts, reference.Text) {
			texts = append(texts, reference.Text)
		}
	}
	named := definitions{}
	for _, text := range append(texts, schema.Text) {
		// The server writes the names of its columns, whatever they are.
		parsed, err := cache.Parse(text, avro.WithLaxNames(nil))
		if err != nil {
			return nil, err
		}
		if t, err = named.convert(parsed.Root(), ""); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// definitions holds the named types by their full names.
type definitions map[string]*schemarow.Type

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (named definitions) convert(n *avro.SchemaNode, namespace string) (*schemarow.Type, error) {
	t := &schemarow.Type{Wire: wireComplex}
	var inside []*avro.SchemaNode
	switch n.Type {
	case "record", "error":
		return named.convertRecord(n)
	case "array":
		t.Kind, inside = schemarow.Array, []*avro.SchemaNode{n.Items}
	case "map":
		t.Kind, inside = schemarow.Map, []*avro.SchemaNode{{Type: "string"}, n.Values}
	case "enum":
		t.Kind, t.Wire, t.Size = schemarow.Enum, wireEnum, len(n.Symbols)
		for i, symbol := range n.Symbols {
			t.Symbols.Set(int64(i), []byte(symbol))
		}
		named[fullName(n.Name, n.Namespace)] = t
	case "fixed":
		t.Kind, t.Wire, t.Size, t.Empty = schemarow.Bytes, wireFixed, n.Size, n.Size == 0
		named[fullName(n.Name, n.Namespace)] = t
	default:
		if n.Type == "union" && n.Branches != nil {
			t.Kind = schemarow.Union
			for i := range n.Branches {
				inside = append(inside, &n.Branches[i])
			}
		} else if !setPrimitive(t, n.Type) {
			return named.find(n.Type, namespace)
		}
	}
	for _, node := range inside {
		elem, err := named.convert(node, namespace)
		if err != nil {
			return nil, err
		}
		t.Elems = append(t.Elems, elem)
	}
	setLogical(t, n)
	return t, nil
}

func (named definitions) find(name, namespace string) (*schemarow.Type, error) {
	for _, full := range []string{fullName(name, namespace), name} {
		if t := named[full]; t != nil {
			return t, nil
		}
	}
	return nil, fmt.Errorf("type %q is not defined", name)
}

func (named definitions) convertRecord(n *avro.SchemaNode) (*schemarow.Type, error) {
	t := &schemarow.Type{Kind: schemarow.Record, Wire: wireComplex}
	name := fullName(n.Name, n.Namespace)
	named[name] = t
	empty := true
	for i := range n.Fields {
		f := &n.Fields[i]
		field, err := named.convert(&f.Type, name[:max(0, strings.LastIndexByte(name, '.'))])
		if err != nil {
			return nil, err
		}
		t.Fields = append(t.Fields, schemarow.Field{Name: f.Name, Aliases: f.Aliases, Type: field})
		empty = empty && field.Empty
	}
	t.Empty = empty
	if name == "io.debezium.data.VariableScaleDecimal" && len(t.Fields) == 2 && t.Fields[0].Type.Wire == wireLong && t.Fields[1].Type.Wire == wireBytes {
		*t = schemarow.Type{Kind: schemarow.Decimal, Wire: wireScaled}
	}
	return t, nil
}

func setPrimitive(t *schemarow.Type, name string) bool {
	switch name {
	case "null":
		t.Kind, t.Wire, t.Empty = schemarow.Null, wireNone, true
	case "boolean":
		t.Kind, t.Wire = schemarow.Bool, wireBool
	case "int", "long":
		t.Kind, t.Wire = schemarow.Int, wireLong
	case "float":
		t.Kind, t.Wire = schemarow.Float32, wireFloat
	case "double":
		t.Kind, t.Wire = schemarow.Float64, wireDouble
	case "string":
		t.Kind, t.Wire = schemarow.String, wireBytes
	case "bytes":
		t.Kind, t.Wire = schemarow.Bytes, wireBytes
	default:
		return false
	}
	return true
}

// setLogical applies a logical type. One that is unknown or misplaced is ignored, as
// the specification asks.
func setLogical(t *schemarow.Type, n *avro.SchemaNode) {
	switch logical := n.LogicalType; {
	case t.Kind == schemarow.Int:
		if logical == "" {
			logical, _ = n.Props["connect.name"].(string)
		}
		t.Kind, t.Scale = timeKind(logical)
	case t.Kind == schemarow.String && logical == "uuid":
		t.Size = len("00112233-4455-6677-8899-aabbccddeeff")
	case t.Kind != schemarow.Bytes:
	case logical == "decimal" && n.Precision > 0:
		t.Kind, t.Scale = schemarow.Decimal, n.Scale
	case logical == "big-decimal" && t.Wire == wireBytes:
		t.Kind, t.Wire = schemarow.Decimal, wireBig
	case logical == "uuid" && t.Size == 16:
		t.Kind = schemarow.UUID
	}
}

func timeKind(logical string) (kind schemarow.Kind, digits int) {
	switch logical {
	case "date", "io.debezium.time.Date":
		return schemarow.Date, 0
	case "time-millis", "io.debezium.time.Time":
		return schemarow.TimeOfDay, 3
	case "time-micros", "io.debezium.time.MicroTime":
		return schemarow.TimeOfDay, 6
	case "io.debezium.time.NanoTime":
		return schemarow.TimeOfDay, 9
	case "timestamp-millis", "io.debezium.time.Timestamp":
		return schemarow.Timestamp, 3
	case "timestamp-micros", "io.debezium.time.MicroTimestamp":
		return schemarow.Timestamp, 6
	case "timestamp-nanos", "io.debezium.time.NanoTimestamp":
		return schemarow.Timestamp, 9
	case "local-timestamp-millis":
		return schemarow.LocalTimestamp, 3
	case "local-timestamp-micros":
		return schemarow.LocalTimestamp, 6
	case "local-timestamp-nanos":
		return schemarow.LocalTimestamp, 9
	}
	return schemarow.Int, 0
}
