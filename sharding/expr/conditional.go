package expr

import (
	"slices"

	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// unify converts alternatives to their common type, which is nil if they have none.
func (c *call) unify(values []*node) (*chtype.Type, []*node) {
	types := make([]*chtype.Type, len(values))
	for i, value := range values {
		types[i] = value.typ
	}
	t, nullable := commonType(types), anyNullable(values)
	if t == nil || nullable && len(t.Elems) > 0 {
		return nil, nil
	}
	converted := make([]*node, len(values))
	for i, value := range values {
		converted[i] = c.convert(value, t)
	}
	return nullableIf(nullable, t), converted
}

func isTrue(condition *vector, row int) bool {
	return condition.words[row] != 0 && !condition.isNull(row)
}

// buildMultiIf takes conditions, each followed by its value, and a last value. As on
// the server, a failure counts only in what a row reaches.
func buildMultiIf(c *call) *node {
	count := len(c.args) / 2
	var conditions, values []*node
	for i := range count {
		conditions, values = append(conditions, c.args[2*i]), append(values, c.args[2*i+1])
	}
	t, values := c.unify(append(values, c.args[len(c.args)-1]))
	if t == nil || len(c.args)%2 == 0 || !every(conditions, func(n *node) bool { return isKind(n.typ, chtype.UInt8, chtype.Bool) }) {
		return nil
	}
	if t.IsNullable() && slices.ContainsFunc(conditions, isConstant) {
		return nil // the server may drop a branch, and its type with it
	}
	// For some conditions above 1 the server takes the wrong branch of these, or older ones round the value.
	blends := t.IsNullable() || isFloat(t)
	return c.finish(&node{typ: t, args: slices.Concat(conditions, values), ownNulls: true, ownFaults: true,
		run: func(out *vector, args []*vector, rows int) {
			for row := range rows {
				taken := 0
				for taken < count && args[taken].faults.at(row) == noFault && !isTrue(args[taken], row) {
					taken++
				}
				out.appendRow(args[count+taken], row)
				out.fail(row, args[count+taken].faults.at(row))
				if taken < count {
					if blends && args[taken].words[row] > 1 {
						out.fail(row, unsureCondition)
					}
					out.fail(row, args[taken].faults.at(row))
				}
			}
		}})
}

func buildCoalesce(c *call) *node {
	// What follows a value that cannot be NULL plays no part, not even in the type.
	values := slices.DeleteFunc(slices.Clone(c.args), func(n *node) bool { return n.typ.Kind == chtype.Nothing })
	if i := slices.IndexFunc(values, func(n *node) bool { return !n.nullable }); i >= 0 {
		values = values[:i+1]
	}
	t, converted := c.unify(values)
	if t == nil || len(values) == 0 {
		return nil
	}
	return c.applyNullAware(nullableIf(every(values, isNullable), t.Unwrap()), func(out *vector, args []*vector, rows int) {
		for row := range rows {
			first := 0
			for first < len(converted)-1 && args[first].isNull(row) {
				first++
			}
			out.appendRow(args[first], row)
		}
	}, slices.Concat(converted, c.args)...) // the server computes every argument, so a failure in any counts
}

func buildToNullable(c *call) *node {
	switch value := c.args[0]; {
	case value.nullable:
		return value
	case len(value.typ.Elems) > 0:
		return nil
	default:
		return c.applyNullAware(nullableIf(true, value.typ), copyFirst, value)
	}
}

// dropNulls returns the values that lie under n's NULLs, failing those rows unless why is noFault.
func (c *call) dropNulls(n *node, why fault) *node {
	return c.applyNullAware(n.typ, func(out *vector, args []*vector, rows int) {
		out.appendAll(args[0], rows)
		for row, mark := range args[0].nulls[:min(rows, len(args[0].nulls))] {
			if mark == nullOverUnknown && why == noFault {
				out.fail(row, unsureNull)
			} else if mark != 0 {
				out.fail(row, why)
			}
		}
		out.nulls = out.nulls[:0]
	}, n)
}

func buildAssumeNotNull(c *call) *node {
	switch value := c.args[0]; {
	case !value.nullable:
		return value
	case value.arbitraryUnderNull:
		return c.dropNulls(value, unsureNull)
	default:
		return c.dropNulls(value, noFault)
	}
}

func buildIsNull(want bool) builder {
	return func(c *call) *node {
		if !c.args[0].nullable { // the server does not compute it either
			return constantWord(typeOf(chtype.UInt8), truth(!want))
		}
		return c.applyNullAware(typeOf(chtype.UInt8), wordRows(func(args []*vector, row int) (uint64, fault) {
			return truth(args[0].isNull(row) == want), noFault
		}), c.args...)
	}
}
