package dataset

import (
	"strconv"
	"time"
	"unicode/utf8"
)

// appendJSON leaves the closing brace to its caller.
func appendJSON(b []byte, fields []field, i int, v value) []byte {
	f := &fields[i]
	before := byte(',')
	if len(b) == 0 {
		before = '{'
	}
	b = append(append(append(b, before, '"'), f.name...), '"', ':')
	switch {
	case v.null:
		b = append(b, "null"...)
	case f.kind == kindProse:
		b = append(appendEscaped(append(b, '"'), v.text, JSON), '"')
	case f.kind == kindList:
		b = appendList(b, v.list, '"')
	case f.kind == kindDate, f.kind == kindTime, f.kind == kindUUID, f.kind == kindText:
		b = append(appendText(append(b, '"'), f.kind, v), '"')
	default:
		b = appendText(b, f.kind, v)
	}
	return b
}

// appendCSV quotes only what holds a comma, as most writers do.
func appendCSV(b []byte, fields []field, i int, v value) []byte {
	if i > 0 {
		b = append(b, ',')
	}
	if fields[i].kind == kindProse {
		return append(appendEscaped(append(b, '"'), v.text, CSV), '"')
	}
	if fields[i].kind == kindList {
		return append(appendText(append(b, '"'), kindList, v), '"')
	}
	return appendText(b, fields[i].kind, v)
}

func appendTSV(b []byte, fields []field, i int, v value) []byte {
	if i > 0 {
		b = append(b, '\t')
	}
	if fields[i].kind == kindProse {
		return appendEscaped(b, v.text, TSV)
	}
	return appendText(b, fields[i].kind, v)
}

// appendText writes a value in ClickHouse's notation, without quotes around it.
func appendText(b []byte, k kind, v value) []byte {
	if v.null {
		return append(b, `\N`...)
	}
	switch k {
	case kindUnsigned, kindSigned:
		return strconv.AppendInt(b, v.number, 10)
	case kindFloat, kindDecimal: // never negative
		return append(strconv.AppendInt(b, v.number/100, 10), '.', '0'+byte(v.number/10%10), '0'+byte(v.number%10))
	case kindBool:
		return strconv.AppendBool(b, v.number != 0)
	case kindDate:
		return time.Unix(v.number*24*60*60, 0).UTC().AppendFormat(b, time.DateOnly)
	case kindTime:
		return time.UnixMilli(v.number).UTC().AppendFormat(b, time.DateTime+".000")
	case kindList:
		return appendList(b, v.list, '\'')
	default:
		return append(b, v.text...)
	}
}

func appendList(b []byte, items []string, quote byte) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(append(b, quote), item...), quote)
	}
	return append(b, ']')
}

// appendEscaped knows the characters that drawProse uses. In JSON, é stands for
// what writers limited to ASCII send as \u escapes.
func appendEscaped(b []byte, text, format string) []byte {
	for _, c := range text {
		switch {
		case c == '"' && format == CSV:
			b = append(b, `""`...)
		case format == CSV:
			b = utf8.AppendRune(b, c)
		case c == '\\', c == '"' && format == JSON:
			b = append(b, '\\', byte(c))
		case c == '\n':
			b = append(b, `\n`...)
		case c == '\t':
			b = append(b, `\t`...)
		case c == 'é' && format == JSON:
			b = append(b, `\u00e9`...)
		default:
			b = utf8.AppendRune(b, c)
		}
	}
	return b
}
