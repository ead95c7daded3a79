package simulation

import (
	"encoding/binary"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chute-ingest/chute/topology/catalog"
)

// rows is the server's copy of a block, whose memory is the sender's again once its call has returned.
type rows struct {
	header []catalog.Definition
	values []rowValues
}

// rowValues has zero for a column that was not sent.
type rowValues struct {
	id, amount, extra uint64
	origin            string
}

// readRows decodes the Native form of strings and unsigned integers.
func readRows(input proto.Input) *rows {
	read := &rows{values: make([]rowValues, input[0].Data.Rows())}
	for _, column := range input {
		read.header = append(read.header, catalog.Definition{Name: column.Name, Type: string(column.Data.Type())})
		var wire proto.Buffer
		column.Data.EncodeColumn(&wire)
		rest, width := wire.Buf, len(wire.Buf)/len(read.values)
		number := func() uint64 {
			var padded [8]byte
			rest = rest[copy(padded[:], rest[:width]):]
			return binary.LittleEndian.Uint64(padded[:])
		}
		for i := range read.values {
			switch row := &read.values[i]; column.Name {
			case "id":
				row.id = number()
			case "origin":
				length, n := binary.Uvarint(rest)
				row.origin, rest = string(rest[n:][:length]), rest[n:][length:]
			case amountColumn, totalColumn:
				row.amount = number()
			case extraColumn:
				row.extra = number()
			default:
				panic("the table has no column " + column.Name)
			}
		}
	}
	return read
}
