package expr

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// A replay must give the same rows as the first attempt, so nothing in this file
// may ever change its results.

// clockFunction is what the compiler expands every clock function to. No server has it.
const clockFunction = "__clock"

func buildClock(*call) *node {
	return &node{typ: &chtype.Type{Kind: chtype.DateTime64, Scale: 9}, source: fromClock}
}

// draw returns 64 random bits a row. As on the server, calls that are spelled
// alike draw the same bits, and calls with other arguments draw their own.
func (c *call) draw() *node {
	salt := xxhash.Sum64String(c.scope + "\x00" + callOf(c.name, c.syntax.args...).String())
	bits := typeOf(chtype.UInt64)
	return c.apply(bits, mapWords(func(seed uint64) uint64 { return mixCity(seed, salt) }), &node{typ: bits, source: fromSeeds})
}

func buildRand(c *call) *node {
	return c.apply(typeOf(chtype.UInt32), mapWords(func(x uint64) uint64 { return x >> 32 }), c.draw())
}

func buildRandCanonical(c *call) *node {
	return c.apply(typeOf(chtype.Float64), mapWords(func(x uint64) uint64 { return math.Float64bits(float64(x>>11) / (1 << 53)) }), c.draw())
}

// buildUUID makes a UUID of version 4, or of version 7 with the clock's milliseconds in front.
func buildUUID(version uint64) builder {
	return func(c *call) *node {
		return c.apply(typeOf(chtype.UUID), textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
			first, second := args[0].words[row], intHash64(args[0].words[row])
			if version == 7 {
				first = args[1].words[row]/uint64(time.Millisecond)<<16 | first&math.MaxUint16
			}
			first, second = first&^0xf000|version<<12, second>>2|1<<63
			return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, first), second), noFault
		}), c.draw(), buildClock(c))
	}
}
