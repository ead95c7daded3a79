package column

import (
	"encoding/binary"
	"math/bits"

	"github.com/ClickHouse/ch-go/proto"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// The constants of LowCardinality's Native form.
const (
	dictionaryVersion = 1
	// The dictionary travels with the block and replaces any earlier one.
	dictionaryInBlock = 1<<9 | 1<<10
)

// The versions of other types' Native forms.
const (
	jsonAsText          = 1
	dynamicVersion      = 1
	plainDiscriminators = 0
)

// Input returns the column as ch-go sends it. It only reads the column, so a
// block may go to several servers at once, and again; the column must not change
// until the insert has ended.
func (c *Column) Input() proto.ColInput { return input{c} }

type input struct{ column *Column }

func (in input) Type() proto.ColumnType { return proto.ColumnType(in.column.Type.String()) }

func (in input) Rows() int { return in.column.Rows() }

func (in input) EncodeState(b *proto.Buffer) {
	switch c := in.column; {
	case c.dict != nil:
		b.PutUInt64(dictionaryVersion)
	case c.kind == chtype.JSON:
		b.PutUInt64(jsonAsText)
	case c.kind == chtype.Dynamic:
		c.encodeMembersInUse(b)
		b.PutUInt64(plainDiscriminators)
	case c.kind == chtype.Variant:
		b.PutUInt64(plainDiscriminators)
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
	switch {
	case c.kind == chtype.QBit:
		write(c.bitPlanes())
		return
	case c.kind == chtype.Dynamic:
		write(c.discriminatorsInUse())
	case c.layout != tupleLayout || len(c.elems) == 0:
		write(c.data)
	}
	for _, elem := range c.elems {
		elem.emit(write)
	}
}

// isSent reports whether a member of a Dynamic is part of the block. An unused one
// would take up one of the column's max_types.
func (c *Column) isSent(member int) bool { return member == sharedMember || c.counts[member] > 0 }

func (c *Column) encodeMembersInUse(b *proto.Buffer) {
	var names []string
	for i, member := range c.elems {
		if c.isSent(i) && i != sharedMember {
			names = append(names, member.Type.String())
		}
	}
	b.PutUInt64(dynamicVersion)
	b.PutLen(len(names)) // the most that there may be
	b.PutLen(len(names))
	for _, name := range names {
		b.PutString(name)
	}
}

func (c *Column) discriminatorsInUse() []byte {
	renumbered, next := [256]byte{noMember: noMember}, byte(0)
	for i := range c.elems {
		if renumbered[i] = next; c.isSent(i) {
			next++
		}
	}
	out := make([]byte, len(c.data))
	for row, member := range c.data {
		out[row] = renumbered[member]
	}
	return out
}

// bitPlanes transposes a QBit. For each stride and each bit, highest first, there is a
// column that holds that bit of the stride's items as a big-endian number.
func (c *Column) bitPlanes() []byte {
	t, items, rows := c.Type.Unwrap(), c.elems[0], c.Rows()
	planes, width := 8*items.size, (t.Stride+7)/8
	out := make([]byte, t.Length/t.Stride*planes*rows*width)
	for row := range rows {
		from, to := c.Span(row)
		for i := range to - from {
			value, place := items.Raw(from+i), i%t.Stride
			at := (i/t.Stride*planes*rows+row+1)*width - 1 - place/8
			for bit := planes - 1; bit >= 0; bit-- {
				out[at] |= value[bit/8] >> (bit % 8) & 1 << (place % 8)
				at += rows * width
			}
		}
	}
	return out
}
