package expr

import chtype "github.com/chute-ingest/chute/internal/clickhouse/types"

// convert returns n as a type that is not Nullable; NULL stays NULL.
func (c *call) convert(n *node, to *chtype.Type) *node {
	if n == nil || to == nil {
		return nil
	}
	if sameType(n.typ, to) {
		return n
	}
	return c.apply(to, c.conversion(n.typ, to), n)
}

// convertOrNull is convert, but text that cannot be read becomes NULL, as it does
// wherever the server converts to a Nullable type.
func (c *call) convertOrNull(n *node, to *chtype.Type) *node {
	if !isString(n.typ) || to.Kind == chtype.String || sameType(n.typ, to) {
		return c.convert(n, to)
	}
	read := c.attempt(n.typ, to)
	if read == nil {
		return nil
	}
	return c.applyNullAware(nullableIf(true, to), func(out *vector, args []*vector, rows int) {
		read(out, args, rows)
		out.nulls.overlay(args[0].nulls)
		for row, why := range out.faults {
			if serverThrows(why) || out.isNull(row) {
				out.faults[row] = noFault
				out.nulls.set(row, 1)
			}
		}
	}, n)
}

// attempt is the conversion of text that the server uses where it must not throw.
func (c *call) attempt(from, to *chtype.Type) kernel {
	switch {
	case to.Kind.IsInteger() && isInteger(to):
		return readTexts(integerReader(from, to, true))
	case isEnum(to), to.Kind == chtype.DateTime64:
		return nil
	case to.Kind == chtype.FixedString:
		return padding(from, to, unsureLength)
	}
	return c.conversion(from, to)
}

// buildConversion is toUInt32 and its like.
func buildConversion(kind chtype.Kind) builder {
	return func(c *call) *node { return c.convertArgument(c.args[0], typeOf(kind)) }
}

func (c *call) convertArgument(n *node, to *chtype.Type) *node {
	if n.nullable {
		return c.convertOrNull(n, to)
	}
	return c.convert(n, to)
}

func buildOrNull(kind chtype.Kind) builder {
	return func(c *call) *node {
		if !c.allArgs(isString) {
			return nil
		}
		return c.convertOrNull(c.args[0], typeOf(kind))
	}
}

func buildOrZero(kind chtype.Kind) builder {
	return func(c *call) *node {
		if !c.allArgs(isString) {
			return nil
		}
		read := c.attempt(c.args[0].typ, typeOf(kind))
		if read == nil {
			return nil
		}
		return c.apply(typeOf(kind), func(out *vector, args []*vector, rows int) {
			read(out, args, rows)
			for row, why := range out.faults {
				if serverThrows(why) || args[0].isNull(row) { // such a failure leaves a zero
					out.faults[row] = noFault
				}
			}
		}, c.args...)
	}
}

func (c *call) typeArgument(i int) *chtype.Type {
	name, ok := c.args[i].text()
	if !ok {
		return nil
	}
	t, err := chtype.Parse(name)
	if err != nil || !canHold(plain(t)) {
		return nil
	}
	return plain(t)
}

func buildCast(c *call) *node {
	value, to := c.args[0], c.typeArgument(1)
	switch {
	case to == nil:
		return nil
	case isInstant(to.Unwrap()) && to.Unwrap().Zone == "":
		if zone := value.typ.Zone; zone != "" && zone != c.zone("").String() {
			c.relyOn(zoneThroughCast())
		}
		zoned := *to.Unwrap()
		zoned.Zone = value.typ.Zone
		to = nullableIf(to.IsNullable(), &zoned)
	}
	return c.cast(value, to)
}

func (c *call) cast(value *node, to *chtype.Type) *node {
	switch {
	case to.IsNullable() && value.typ.Kind == chtype.FixedString && !isString(to.Unwrap()):
		return nil // the server throws where a String would give NULL
	case to.IsNullable():
		return c.with(buildToNullable, c.convertOrNull(value, to.Unwrap()))
	case value.nullable:
		value = c.dropNulls(value, nullValue)
	}
	return c.convert(value, to)
}

func buildZeroOfType(c *call) *node {
	t := c.typeArgument(0)
	if t == nil || holds(t, chtype.Enum8, chtype.Enum16, chtype.Date32) { // theirs is not all zeros
		return nil
	}
	return constantZero(t)
}

func buildToFixedString(c *call) *node {
	const longest = 1<<24 - 1
	length, ok := c.args[1].integer()
	if !ok || length < 1 || length > longest || !isString(c.args[0].typ) {
		return nil
	}
	return c.convert(c.args[0], fixedString(int(length)))
}

func buildToDecimal(precision int) builder {
	return func(c *call) *node {
		scale, ok := c.args[1].integer()
		if !ok || scale < 0 || scale > int64(precision) {
			return nil
		}
		return c.convert(c.args[0], &chtype.Type{Kind: chtype.Decimal, Precision: precision, Scale: int(scale)})
	}
}

// conversion returns the kernel of a cast between types that are not Nullable, or nil.
func (c *call) conversion(from, to *chtype.Type) kernel {
	switch {
	case sameType(from, to):
		return copyFirst
	case from.Kind == chtype.Nothing:
		return func(out *vector, _ []*vector, rows int) {
			for range rows {
				out.appendZero(to)
			}
		}
	case layoutOf(from) == listLayout && from.Kind == to.Kind:
		return c.listConversion(from, to)
	case to.Kind == chtype.String:
		return c.formatting(from)
	case to.Kind == chtype.FixedString && isString(from):
		return padding(from, to, tooLong)
	case from.Kind == chtype.FixedString && from.Length == 16 && to.Kind == chtype.IPv6:
		return copyFirst
	case isString(from):
		return c.reading(from, to)
	case isDate(to) || isInstant(to):
		return c.timeConversion(from, to)
	case isWideInteger(to):
		return toWideInteger(from, to)
	}
	return numberConversion(from, to)
}

// padding converts a string to a FixedString, and fails one that is longer with why.
func padding(from, to *chtype.Type, why fault) kernel {
	if from.Length > to.Length {
		return nil
	}
	return textRows(func(dst []byte, args []*vector, row int) ([]byte, fault) {
		if text := args[0].texts[row]; len(text) <= to.Length {
			return append(dst, text...), noFault
		}
		return dst, why
	})
}

func (c *call) listConversion(from, to *chtype.Type) kernel {
	var conversions []kernel
	for i, elem := range from.Elems {
		target := to.Elems[i]
		if elem.IsNullable() && !target.IsNullable() || target.IsNullable() && isString(elem.Unwrap()) && !isString(target.Unwrap()) {
			return nil
		}
		conversions = append(conversions, c.conversion(elem.Unwrap(), target.Unwrap()))
		if conversions[i] == nil {
			return nil
		}
	}
	return func(out *vector, args []*vector, rows int) {
		out.spans = append(out.spans, args[0].spans[:rows]...)
		for i, elem := range out.elems {
			given := args[0].elems[i : i+1]
			conversions[i](elem, given, given[0].rows())
			elem.nulls = append(elem.nulls[:0], given[0].nulls...)
			for row, items := range out.spans {
				for item := items.from; item < min(items.to, len(elem.faults)); item++ {
					if !elem.isNull(item) {
						out.fail(row, elem.faults[item])
					}
				}
			}
		}
	}
}
