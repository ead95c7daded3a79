package explain

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRecord is far above the size that brokers take by default.
const maxRecord = 64 << 20

// Framing says where a record ends.
type Framing int

// With JSONLines a record is a line, or a value that is laid out over several.
const (
	JSONLines Framing = iota
	Lines
	Whole
)

// Read passes each record of r to take. The records are numbered as offsets of the
// topic's partition 0. It calls idle before a read that may wait for a writer.
func Read(r io.Reader, framing Framing, topic string, take func(Record) error, idle func() error) error {
	s := splitter{take: take, topic: topic, byLine: framing == Lines}
	if framing != Whole {
		return s.readLines(r, idle)
	}
	whole, err := io.ReadAll(io.LimitReader(r, maxRecord+1))
	switch {
	case err != nil || len(whole) == 0:
		return err
	case len(whole) > maxRecord:
		return tooLarge(1)
	}
	s.record, s.line = whole, 1
	return s.finish()
}

func (s *splitter) readLines(r io.Reader, idle func() error) error {
	buffered := bufio.NewReaderSize(idleReader{r, idle}, 256<<10)
	lines := bufio.NewReader(transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)))
	var line []byte
	for number := 1; ; {
		// A Scanner would search a long line again after every read.
		part, unfinished, err := lines.ReadLine()
		ended := errors.Is(err, io.EOF)
		switch line = append(line, part...); {
		case err != nil && !ended:
			return err
		case len(line) > maxRecord:
			return tooLarge(number)
		case unfinished:
			continue
		}
		if err := s.add(line, number); err != nil {
			return err
		}
		if line, number = line[:0], number+1; ended {
			return s.finish()
		}
	}
}

func tooLarge(line int) error { return fmt.Errorf("the record on line %d is larger than 64 MiB", line) }

type idleReader struct {
	io.Reader
	idle func() error
}

func (r idleReader) Read(p []byte) (int, error) {
	if err := r.idle(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// splitter joins the lines of one value. It looks at brackets only, and leaves
// all else to the decoder; a broken record must not swallow those after it.
type splitter struct {
	take   func(Record) error
	topic  string
	byLine bool
	offset int64

	record []byte
	line   int
	open   []byte // the brackets that are not closed yet
	last   byte   // the last byte outside white space
	// laidOut says that the record has shown itself to be one of several lines.
	laidOut bool
}

func (s *splitter) add(line []byte, number int) error {
	line = bytes.TrimPrefix(line, []byte("\uFEFF")) // joined files keep theirs
	text := bytes.TrimSpace(line)
	if len(text) == 0 {
		return nil
	}
	if s.record != nil && !s.continuesWith(line[0]) {
		if err := s.finish(); err != nil {
			return err
		}
	}
	if s.record == nil {
		s.line, s.laidOut = number, len(text) == 1
	} else {
		s.record, s.laidOut = append(s.record, '\n'), true
	}
	if s.record = append(s.record, line...); len(s.record) > maxRecord {
		return tooLarge(s.line)
	}
	if s.byLine || s.follow(text) || len(s.open) == 0 {
		return s.finish()
	}
	return nil
}

// continuesWith is false for a line that starts a value where none is due.
func (s *splitter) continuesWith(first byte) bool {
	if first != '{' && first != '[' {
		return true
	}
	inList := s.open[len(s.open)-1] == '[' && (s.last == '[' || s.last == ',')
	return inList && len(s.open) == 1 || s.laidOut && (inList || s.last == ':')
}

// follow tracks the brackets of a line, and reports whether it ends inside a string.
func (s *splitter) follow(text []byte) (inString bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			s.open = append(s.open, c)
		case (c == '}' || c == ']') && len(s.open) > 0:
			s.open = s.open[:len(s.open)-1]
		}
	}
	s.last = text[len(text)-1]
	return inString
}

func (s *splitter) finish() error {
	if s.record == nil {
		return nil
	}
	record := Record{Line: s.line, Record: &kgo.Record{Topic: s.topic, Offset: s.offset, Timestamp: time.Now(), Value: s.record}}
	s.record, s.open, s.offset = nil, s.open[:0], s.offset+1
	return s.take(record)
}
