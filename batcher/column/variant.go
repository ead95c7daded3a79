package column

import (
	"errors"
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// ErrNoMember is why a Variant refuses a value.
var ErrNoMember = errors.New("none of its types takes the value")

// noMember marks a NULL.
const noMember = 255

// Order returns the indexes of a Variant's Elems in the order in which the server
// offers them a value. The first that takes it is the right one.
func (c *Column) Order() []int { return c.order }

// EndMember completes a row of a Variant, whose value the caller has appended to one of Elems.
func (c *Column) EndMember(member int) {
	c.data, c.ends = append(c.data, byte(member)), append(c.ends, c.counts[member])
	c.counts[member]++
}

// Member returns the column and the row that hold a row of a Variant or Dynamic that is not NULL.
func (c *Column) Member(row int) (*Column, int) { return c.elems[c.data[row]], c.ends[row] }

func (c *Column) tryMembers(appendTo func(*Column) error) error {
	for _, i := range c.order {
		if appendTo(c.elems[i]) == nil {
			c.EndMember(i)
			return nil
		}
	}
	return ErrNoMember
}

func (c *Column) forgetMembersFrom(row int) {
	for _, member := range c.data[row:] {
		if member != noMember {
			c.counts[member]--
		}
	}
	c.data, c.ends = c.data[:row], c.ends[:row]
}

func (c *Column) gatherMembers(src *Column, rows []uint32) {
	gatherFixed(&c.data, src.data, 1, rows)
	places := extend(&c.ends, len(rows))
	for member, elem := range c.elems {
		if src.counts[member] == 0 {
			continue
		}
		c.picks = c.picks[:0]
		for i, row := range rows {
			if int(src.data[row]) == member {
				places[i] = c.counts[member] + len(c.picks)
				c.picks = append(c.picks, uint32(src.ends[row]))
			}
		}
		c.counts[member] += len(c.picks)
		elem.AppendRows(src.elems[member], c.picks)
	}
}

func memberOrder(members []*chtype.Type) []int {
	order, ranks := make([]int, len(members)), make([][3]int, len(members))
	for i, member := range members {
		order[i], ranks[i] = i, rank(member)
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(ranks[b][:], ranks[a][:]) })
	return order
}

// rank returns what the server sorts members by, highest first: how deep they nest,
// the weights of their parts, and how often they are wrapped.
func rank(t *chtype.Type) [3]int {
	var depth, weight, wraps int
	if t.Kind == chtype.JSON || t.Kind == chtype.QBit {
		return [3]int{}
	}
	for _, elem := range t.Elems {
		inner := rank(elem)
		depth, wraps = max(depth, inner[0]), max(wraps, inner[2])
		if t.Kind == chtype.Variant {
			weight = max(weight, inner[1])
		} else {
			weight += inner[1]
		}
	}
	switch t.Kind {
	case chtype.Nullable, chtype.LowCardinality:
		wraps++
	case chtype.Array, chtype.Map, chtype.Tuple:
		depth++
	case chtype.Nested:
		return rank(&chtype.Type{Kind: chtype.Array, Elems: []*chtype.Type{{Kind: chtype.Tuple, Elems: t.Elems}}})
	default:
	}
	return [3]int{depth, weight + weightOf(t), wraps}
}

// weightOf is higher the fewer texts a type takes, and 0 for those that the server tries last.
func weightOf(t *chtype.Type) int {
	// Decimal has a place for each of its widths, and Other stands for AggregateFunction.
	rising := []chtype.Kind{
		chtype.String, chtype.FixedString, chtype.DateTime64, chtype.DateTime, chtype.Date32, chtype.Date,
		chtype.Float64, chtype.Float32, chtype.Decimal, chtype.Decimal, chtype.Decimal, chtype.Decimal,
		chtype.UInt256, chtype.Int256, chtype.UInt128, chtype.Int128, chtype.UInt64, chtype.Int64,
		chtype.UInt32, chtype.Int32, chtype.UInt16, chtype.Int16, chtype.UInt8, chtype.Int8,
		chtype.IPv6, chtype.IPv4, chtype.UUID, chtype.Enum16, chtype.Enum8, chtype.Other, chtype.Map, chtype.Tuple, chtype.Array,
	}
	weight := slices.Index(rising, t.Kind) + 1
	switch t.Kind {
	case chtype.Bool:
		return weightOf(&chtype.Type{Kind: chtype.Int8}) + 1
	case chtype.Decimal:
		return weight + slices.Index([]int{32, 16, 8, 4}, t.Width())
	default:
		return weight
	}
}
