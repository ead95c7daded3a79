package column

import (
	"encoding/binary"
	"math/bits"

	"github.com/ClickHouse/ch-go/proto"
)

// The constants of LowCardinality's Native form.
const (
	dictionaryVersion = 1
	// The dictionary travels with the block and replaces any earlier one.
	dictionaryInBlock = 1<<9 | 1<<10
)

// Input returns the column as ch-go sends it. It only reads the column, so a
// block may go to several servers at once, and again; the column must not change
// until the insert has ended.
func (c *Column) Input() proto.ColInput { return input{c} }

type input struct{ column *Column }

func (in input) Type() proto.ColumnType { return proto.ColumnType(in.column.Type.String()) }

func (in input) Rows() int { return in.column.Rows() }

func (in input) EncodeState(b *proto.Buffer) {
	if in.column.dict != nil {
		b.PutUInt64(dictionaryVersion)
	}
	for _, elem := range in.column.elems {
		input{elem}.EncodeState(b)
	}
}

func (in input) EncodeColumn(b *proto.Buffer) { in.column.emit(b.PutRaw) }

func (in input) WriteColumn(w *proto.Writer) { in.column.emit(w.ChainWrite) }

// emit passes the pieces of the Native form to write, which may keep them.
func (c *Column) emit(write func([]byte)) {
	rows := c.Rows()
	if rows == 0 {
		return
	}
	if c.dict != nil {
		keyType := uint64(bits.TrailingZeros(uint(c.width)))
		head := binary.LittleEndian.AppendUint64(nil, dictionaryInBlock|keyType)
		write(binary.LittleEndian.AppendUint64(head, uint64(c.dict.values.Rows())))
		c.dict.values.emit(write)
		write(binary.LittleEndian.AppendUint64(nil, uint64(rows)))
	} else if c.nullable {
		write(c.nulls)
	}
	if c.layout != tupleLayout || len(c.elems) == 0 {
		write(c.data)
	}
	for _, elem := range c.elems {
		elem.emit(write)
	}
}
