// Package csvrow reads CSV and TSV straight into columns. It does no I/O and knows
// nothing of Kafka. No record changes how another is read, so a header holds only for its own.
package csvrow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/chute-ingest/chute/ingest/decode/format"
)

// The values of Format.Header.
const (
	headerAuto    = "auto"
	headerPresent = "present"
	headerAbsent  = "absent"
)

// Format is CSV or TSV, with one or several lines in a record.
type Format struct {
	// Separator stands between cells. Zero means a comma, or for TSV a tab.
	Separator byte
	// TSV says that special characters are escaped with a backslash, not quoted.
	TSV bool
	// Header says whether a record starts with a line of names: "present", "absent",
	// or "auto", which is also what empty means.
	Header string
}

type decoder struct {
	Format
	table
	scanner
	headers

	unmatched func(name []byte)
	room      int
	fault     format.Fault
	text      []byte // the last cell that had escapes, without them
	literal   literal

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

// NewDecoder fails for options or a layout that make no sense for lines of cells.
func (f Format) NewDecoder(l format.Layout) (format.Decoder, error) {
	if f.TSV {
		f.Separator = cmp.Or(f.Separator, '\t')
	}
	f.Separator, f.Header = cmp.Or(f.Separator, ','), cmp.Or(f.Header, headerAuto)
	switch {
	case !isSeparator(f.Separator):
		return nil, fmt.Errorf("%q cannot separate cells", f.Separator)
	case !slices.Contains([]string{headerAuto, headerPresent, headerAbsent}, f.Header):
		return nil, fmt.Errorf("header is %q, not one of auto, present, absent", f.Header)
	case len(l.Root) > 0:
		return nil, errors.New("root has no meaning for CSV and TSV, whose rows are lines")
	case len(l.Fields) == 0:
		return nil, errors.New("no column reads a cell")
	}
	d := &decoder{Format: f, table: newTable(l.Fields, f.TSV), unmatched: l.Unmatched}
	d.escapes, d.vectors = f.TSV, d.hasVector
	return d, nil
}

func isSeparator(c byte) bool { return c != 0 && c < 0x80 && strings.IndexByte("\"\\\r\n", c) < 0 }

// Decode implements format.Decoder.
func (d *decoder) Decode(record []byte, room int) (int, *format.Fault) {
	d.room = room
	d.start(record, d.Separator)
	rows, ok := d.readRecord()
	d.data, d.line = nil, nil
	if !ok {
		return 0, &d.fault
	}
	return rows, nil
}

// Room implements format.Decoder.
func (d *decoder) Room() int { return d.room }

func (d *decoder) readRecord() (rows int, ok bool) {
	if len(d.data) >= 2 && (string(d.data[:2]) == "\xff\xfe" || string(d.data[:2]) == "\xfe\xff") {
		return 0, d.refuse("expected text in UTF-8, found UTF-16", d.data)
	}
	if !d.nextLine() {
		return 0, d.refuse(cmp.Or(d.malformed, "the record is empty"), d.line)
	}
	switch found, ok := d.findHeader(); {
	case !ok:
		return 0, false
	case found:
		return d.readBelowHeader()
	}
	for more := true; more; more = d.nextLine() {
		cells := d.whole.cells
		if d.fits(d.flat.width) {
			cells = d.flat.cells
		} else if !d.fits(d.whole.width) {
			return 0, d.refuseWidth(d.whole.width, "the table reads")
		}
		if rows++; !d.readRow(cells) {
			return 0, false
		}
	}
	return rows, d.endsWell()
}

func (d *decoder) readBelowHeader() (rows int, ok bool) {
	for d.nextLine() {
		switch {
		case d.header.width > 1 && bytes.Equal(d.line, d.headerLine): // files were joined
			continue
		case !d.fits(d.header.width):
			return 0, d.refuseWidth(d.header.width, "the header has")
		case !d.readRow(d.header.cells):
			return 0, false
		}
		rows++
		// Each report is work that the row's own size need not reflect.
		if d.room -= len(d.strangerText); d.unmatched != nil {
			for _, name := range d.strangers {
				d.unmatched(d.strangerText[name.from:name.to])
			}
		}
	}
	if !d.endsWell() {
		return 0, false
	}
	return rows, rows > 0 || d.acceptLoneHeader()
}

// nextLine moves to the next line that is not blank. A spreadsheet writes a blank row as
// separators, which in TSV may also be a row of empty strings.
func (d *decoder) nextLine() bool {
	for d.scan() {
		if len(d.cells) == 1 && d.whole.width > 1 && len(bytes.TrimSpace(d.line)) == 0 {
			continue
		}
		if first := d.cells[0]; first.from < first.to || d.filled() > 0 || d.TSV && d.onlyText && len(d.cells) > 1 {
			return true
		}
	}
	return false
}

// fits reports whether the line has width cells, not counting a separator at its end.
func (d *decoder) fits(width int) bool {
	return len(d.cells) == width || len(d.cells) == width+1 && d.cells[width].isEmpty()
}

func (d *decoder) endsWell() bool { return d.malformed == "" || d.refuse(d.malformed, d.line) }

func (d *decoder) refuse(cause string, value []byte) bool {
	d.fault = format.Fault{Cause: cause, Value: value}
	return false
}

func (d *decoder) refuseWidth(want int, whose string) bool {
	return d.refuse(fmt.Sprintf("%s %d cells, but a line has %d%s", whose, want, len(d.cells), d.hint()), d.line)
}

// hint names what else the line may be.
func (d *decoder) hint() string {
	if bytes.HasPrefix(d.line, []byte(`{"`)) {
		return "; is the format JSON?"
	}
	for _, other := range []byte(",;\t|") {
		if other != d.separator && bytes.Count(d.line, []byte{other}) >= len(d.cells) {
			return fmt.Sprintf("; if %q separates the cells, set csv.separator", other)
		}
	}
	return ""
}
