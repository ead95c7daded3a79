package csvrow

import (
	"bytes"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// maxTitleLines is how many lines may stand above a header.
const maxTitleLines = 10

// headers remembers the last header, which the next record is likely to have too.
type headers struct {
	header          order
	headerLine      []byte
	headerSeparator byte
	// strangers is the header's names that no column reads, as parts of strangerText.
	strangers    []cell
	strangerText []byte

	exact  []bool // by field: the header has its very spelling
	folded []byte
}

// role is what a line at the top of a record is.
type role uint8

const (
	dataRole role = iota
	headerRole
	unclearRole
)

// findHeader starts at the first line. It ends at the header, or without one, at the first line again.
func (d *decoder) findHeader() (found, ok bool) {
	first := d.pos - len(d.line)
	for titles := 0; ; titles++ {
		switch role := d.role(); {
		case role == headerRole && d.Header == headerAbsent:
			return false, d.refuse("a line is the names of the columns, but csv.header is absent", d.line)
		case role == headerRole:
			return true, d.bind()
		case role == unclearRole:
			return false, d.refuse("a line may be a header or a row; set csv.header", d.line)
		}
		if d.Header == headerAbsent || !d.mayBeTitle() {
			if titles == 0 && d.Header != headerPresent {
				return false, true
			}
			break
		}
		if titles == maxTitleLines || !d.nextLine() {
			break
		}
	}
	d.pos, d.malformed = first, ""
	d.nextLine()
	return false, d.Header != headerPresent || d.refuse("no name in the header matches a column"+d.hint(), d.line)
}

func (d *decoder) mayBeRow() bool { return d.fits(d.whole.width) || d.fits(d.flat.width) }

// mayBeTitle is for a line that is not a header. One that may be a row is a title only if
// it is a single cell of words, which a spreadsheet has padded with separators.
func (d *decoder) mayBeTitle() bool {
	first := d.cells[0]
	return !d.mayBeRow() || len(d.cells) > 1 && !first.isEmpty() && !d.startsLikeNumber(first) && d.filled() == 1
}

func (d *decoder) startsLikeNumber(c cell) bool {
	text := bytes.TrimPrefix(d.data[c.from:c.to], []byte("-"))
	return len(text) > 0 && text[0]-'0' < 10
}

func (d *decoder) role() role {
	if d.separator == d.headerSeparator && d.Header != headerAbsent && bytes.Equal(d.line, d.headerLine) {
		return headerRole
	}
	var names int
	misplaced := false // a name stands where a row could not have one
	for i, c := range d.cells {
		if fields := d.fieldsNamed(c); len(fields) > 0 {
			names++
			field := slices.Index(d.flat.cells, i)
			misplaced = misplaced || field >= 0 && !d.mayBeWord[field]
		} else if d.startsLikeNumber(c) && d.Header != headerPresent && d.mayBeRow() {
			return dataRole
		}
	}
	allNames := names > 1 && names == d.filled()
	switch {
	case names == 0, d.Header == headerAbsent && !allNames:
		return dataRole
	case allNames, d.Header == headerPresent, !d.mayBeRow(), len(d.cells) == 1, misplaced:
		return headerRole
	case 2*names >= len(d.cells):
		return unclearRole
	}
	return dataRole
}

// fieldsNamed returns the fields that have the cell's name in any letter case.
func (d *decoder) fieldsNamed(c cell) []int {
	// Most cells are told from every name at a glance.
	raw := d.data[c.from:c.to]
	if len(raw) == 0 || !c.escaped && raw[0] > '"' && raw[len(raw)-1] > '"' && d.initials[raw[0]|0x20]>>(len(raw)%64)&1 == 0 && isASCII(raw) {
		return nil
	}
	d.folded = fold(d.folded[:0], bytes.Trim(d.nameOf(c), `"`))
	return d.byFolded[string(d.folded)]
}

func isASCII(text []byte) bool {
	var all byte
	for _, c := range text {
		all |= c
	}
	return all < utf8.RuneSelf
}

func (d *decoder) nameOf(c cell) []byte { return bytes.TrimSpace(d.textOf(c)) }

// fold appends name in lower case, with underscores between its words.
func fold(out, name []byte) []byte {
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		if r == ' ' || r == '-' {
			r = '_'
		}
		out, name = utf8.AppendRune(out, unicode.ToLower(r)), name[size:]
	}
	return out
}

// bind takes the line for the header. A name in another letter case counts only where the exact one is missing.
func (d *decoder) bind() bool {
	if d.separator == d.headerSeparator && bytes.Equal(d.line, d.headerLine) {
		return true
	}
	d.headerLine, d.strangers, d.strangerText = d.headerLine[:0], d.strangers[:0], d.strangerText[:0]
	d.header.cells, d.exact = d.header.cells[:0], d.exact[:0]
	for range d.names {
		d.header.cells, d.exact = append(d.header.cells, nowhere), append(d.exact, false)
	}
	for i, c := range d.cells {
		name := d.nameOf(c)
		if field, found := d.byName[string(name)]; found {
			if d.exact[field] {
				return d.refuse("the header has "+strconv.Quote(d.names[field])+" twice", d.line)
			}
			d.header.cells[field], d.exact[field] = i, true
		} else if d.TSV && bytes.HasPrefix(name, []byte(`"`)) {
			return d.refuse("the header is in quotes, which TSV does not have; read it as CSV with a tab for csv.separator", d.line)
		}
	}
	for i, c := range d.cells {
		if _, found := d.byName[string(d.nameOf(c))]; !found && !d.bindAlike(i) {
			return false
		}
	}
	// A separator at the end of the header makes no cell.
	if d.header.width = len(d.cells); d.cells[len(d.cells)-1].isEmpty() {
		d.header.width--
	}
	d.headerLine, d.headerSeparator = append(d.headerLine, d.line...), d.separator
	return true
}

func (d *decoder) bindAlike(i int) bool {
	fields, used := d.fieldsNamed(d.cells[i]), false
	for _, field := range fields {
		if d.exact[field] {
			continue
		}
		if len(fields) > 1 || d.header.cells[field] != nowhere {
			return d.refuse("the header lacks "+strconv.Quote(d.names[field])+", and names that differ from it only in letter case or spaces are ambiguous", d.line)
		}
		d.header.cells[field], used = i, true
	}
	if name := d.nameOf(d.cells[i]); !used && len(name) > 0 {
		d.strangers = append(d.strangers, cell{from: len(d.strangerText), to: len(d.strangerText) + len(name)})
		d.strangerText = append(d.strangerText, name...)
	}
	return true
}

// acceptLoneHeader judges a record that is a header and no more, as a file that was sent
// line by line starts with. The records after it will be read in the table's order.
func (d *decoder) acceptLoneHeader() bool {
	switch {
	case d.Header == headerPresent:
		return true
	case d.header.width == 1 && d.whole.width == 1:
		return d.refuse("a line may be a header or a row; set csv.header", d.headerLine)
	case slices.Equal(d.header.cells, d.whole.cells), slices.Equal(d.header.cells, d.flat.cells):
		return true
	}
	return d.refuse("the record is only a header, and not in the table's order; a header holds for its own record only", d.headerLine)
}
