package csvrow

import (
	"bytes"
	"strconv"

	"github.com/chute-ingest/chute/internal/marks"
)

const (
	// maxCells is how many cells a line may have.
	maxCells = 1 << 16

	byteOrderMark = "\xef\xbb\xbf"
)

// cell is a part of the record, without its quotes or the spaces around it.
type cell struct {
	from, to int
	quoted   bool
	escaped  bool // it has doubled quotes, or in TSV a backslash
}

func (c cell) isEmpty() bool { return c.from == c.to && !c.quoted }

// scanner cuts a record into lines and cells.
type scanner struct {
	escapes   bool // backslashes do the work of quotes
	vectors   bool // a list of numbers may lack quotes, as the server writes a QBit
	separator byte
	data      []byte
	pos       int
	// marks has the separators, the line breaks, and the quotes or in TSV the backslashes.
	marks marks.Marks

	line  []byte
	cells []cell
	// malformed says why scanning has ended before the record did.
	malformed string
}

// start also takes the line "sep=;", with which spreadsheets name their separator.
func (s *scanner) start(record []byte, separator byte) {
	const word = "sep="
	s.data, s.pos, s.separator, s.malformed = record, 0, separator, ""
	s.skipMark()
	rest := record[s.pos:]
	if end := len(word) + 1; len(rest) >= end && rest[len(word)-1] == '=' && bytes.EqualFold(rest[:len(word)], []byte(word)) &&
		isSeparator(rest[end-1]) && (len(rest) == end || isBreak(rest[end])) {
		s.separator, s.pos = rest[end-1], s.pos+end
	}
	special := byte('"')
	if s.escapes {
		special = '\\'
	}
	s.marks.Find(record, marks.Set{A: s.separator, B: special, Below: '\r' + 1})
}

func (s *scanner) skipMark() {
	if rest := s.data[s.pos:]; len(rest) >= len(byteOrderMark) && string(rest[:len(byteOrderMark)]) == byteOrderMark {
		s.pos += len(byteOrderMark)
	}
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }

// scan reads the next line, which has at least one cell.
func (s *scanner) scan() bool {
	for s.pos < len(s.data) && isBreak(s.data[s.pos]) {
		s.pos++
	}
	s.skipMark() // joined files leave theirs
	data, start := s.data, s.pos
	if start == len(data) {
		return false
	}
	cells, separator, pos := s.cells[:0], s.separator, start
	for ; ; pos++ {
		// The usual cells are read here: plain ones, and simple ones in quotes.
		c := cell{from: pos}
		var end int
		if pos < len(data) && data[pos] == '"' && !s.escapes {
			c.from, c.quoted = pos+1, true
			for c.to = s.marks.Next(c.from); c.to < len(data) && data[c.to] == separator; {
				c.to = s.marks.Next(c.to + 1)
			}
			end = c.to + 1
		} else {
			end = s.marks.Next(pos)
			c.to = end
		}
		switch {
		case (end == len(data) || end < len(data) && data[end] == separator) && (c.quoted && data[c.to] == '"' || s.escapes || !c.quoted && s.isBare(pos, end)):
		case s.escapes:
			c, end = s.escapedCell(pos)
		default:
			c, end = s.paddedCell(pos)
		}
		if cells, pos = append(cells, c), end; pos == len(data) || data[pos] != separator || len(cells) > maxCells {
			break
		}
	}
	if len(cells) > maxCells {
		s.malformed = "a line has more than " + strconv.Itoa(maxCells) + " cells"
	}
	s.cells, s.line, s.pos = cells, data[start:pos], pos
	return s.malformed == ""
}

// isBare reports whether a cell of CSV is just what stands between its separators.
func (s *scanner) isBare(from, to int) bool {
	return from == to || s.data[from] > '"' && s.data[to-1] > ' ' && !s.vectors
}

func (s *scanner) isPadding(c byte) bool { return (c == ' ' || c == '\t') && c != s.separator }

func (s *scanner) skipPadding(pos int) int {
	for pos < len(s.data) && s.isPadding(s.data[pos]) {
		pos++
	}
	return pos
}

func (s *scanner) trimEnd(from, to int) int {
	for to > from && s.data[to-1] <= ' ' && s.isPadding(s.data[to-1]) {
		to--
	}
	return to
}

// paddedCell reads a cell of CSV that may start with spaces or a quote.
func (s *scanner) paddedCell(pos int) (c cell, end int) {
	data := s.data
	if pos = s.skipPadding(pos); pos == len(data) || data[pos] != '"' {
		end = pos
		if s.vectors && pos < len(data) && data[pos] == '[' {
			if rest := bytes.TrimLeft(data[pos+1:], "0123456789+-.,einfa"); len(rest) > 0 && rest[0] == ']' {
				end = len(data) - len(rest)
			}
		}
		end = s.plainEnd(end)
		return cell{from: pos, to: s.trimEnd(pos, end)}, end
	}
	c = cell{from: pos + 1, quoted: true}
	for end = c.from; ; end, c.escaped = end+1, true {
		length := bytes.IndexByte(data[end:], '"')
		if length < 0 {
			s.malformed = "malformed CSV: a quote is not closed"
			return c, len(data)
		}
		if end += length + 1; end == len(data) || data[end] != '"' {
			break
		}
	}
	c.to, end = end-1, s.skipPadding(end)
	if end < len(data) && data[end] != s.separator && !isBreak(data[end]) {
		s.malformed = "malformed CSV: " + afterQuote(data[end])
	}
	return c, end
}

func afterQuote(c byte) string {
	if c == ',' || c == ';' || c == '|' {
		return "a closing quote is followed by " + strconv.QuoteRune(rune(c)) + "; if that separates the cells, set csv.separator"
	}
	return "text follows a closing quote; a quote inside quotes must be doubled, and a separator must be the one set in csv.separator"
}

func (s *scanner) escapedCell(pos int) (c cell, end int) {
	c.from = pos
	for {
		if pos = s.plainEnd(pos); pos == len(s.data) || s.data[pos] != '\\' {
			c.to = pos
			return c, pos
		}
		if pos, c.escaped = pos+2, true; pos > len(s.data) {
			s.malformed = "malformed TSV: the record ends with a backslash"
			return c, len(s.data)
		}
	}
}

// plainEnd returns the position of the first separator, line break or, in TSV,
// backslash from pos on, or the length of the record.
func (s *scanner) plainEnd(pos int) int {
	for ; ; pos++ {
		pos = s.marks.Next(pos)
		if pos == len(s.data) || s.data[pos] == s.separator || isBreak(s.data[pos]) || s.escapes && s.data[pos] == '\\' {
			return pos
		}
	}
}

// filled returns how many cells of the line are not empty.
func (s *scanner) filled() (count int) {
	for _, c := range s.cells {
		if !c.isEmpty() {
			count++
		}
	}
	return count
}

// unescape appends text without its doubled quotes, or in TSV without its escapes.
func (s *scanner) unescape(out, text []byte) []byte {
	mark := byte('"')
	if s.escapes {
		mark = '\\'
	}
	for {
		at := bytes.IndexByte(text, mark)
		if at < 0 {
			return append(out, text...)
		}
		c, length := mark, 2
		if s.escapes {
			c, length = escape(text[at:])
		}
		out, text = append(append(out, text[:at]...), c), text[at+length:]
	}
}

// escape reads the escape with which text starts. As on the server, a backslash before
// any other letter stands for itself.
func escape(text []byte) (c byte, length int) {
	if len(text) < 2 {
		return '\\', 1
	}
	if at := bytes.IndexByte([]byte("0abefnrtv"), text[1]); at >= 0 {
		return "\x00\a\b\x1b\f\n\r\t\v"[at], 2
	}
	if text[1] < ' ' || bytes.IndexByte([]byte("\\'\"`/="), text[1]) >= 0 {
		return text[1], 2
	}
	if text[1] == 'x' && len(text) >= 4 {
		if code, err := strconv.ParseUint(string(text[2:4]), 16, 8); err == nil {
			return byte(code), 4
		}
	}
	return '\\', 1
}
