package protorow

import (
	"encoding/binary"
	"fmt"

	"github.com/chute-ingest/chute/ingest/decode/schemarow"
)

// meanings lists the messages that each index may stand for, in a scope of so many
// messages with the entries of its maps.
//
// A producer that goes by a compiled descriptor counts those entries, and one that goes by
// the schema's text, or normalises it, does not. Text that writes every entry out was
// made from the descriptor, so its order holds. Other text does not tell where the
// entries stood, as the registry moves fields before nested messages.
func meanings(declared, written []*scope, total int) [][]*scope {
	byIndex, entries := make([][]*scope, total), total-len(declared)
	for i := range byIndex {
		switch {
		case len(written) < total:
			byIndex[i] = declared[max(i-entries, 0):min(i+1, len(declared))]
		case written[i] != nil:
			byIndex[i] = written[i : i+1]
		case i < len(declared): // no record is an entry, so its producer skips them
			byIndex[i] = declared[i : i+1]
		}
	}
	return byIndex
}

// search gathers the messages that a record's indexes may lead to.
type search struct {
	// wanted is the name that decides among several, or empty.
	wanted string

	first, second *scope
	named         *scope
	namesakes     int
	// body is what follows the indexes.
	body []byte
}

// follow reads the message indexes at the start of data. Without a message it gives the cause.
func (s *scope) follow(data []byte, wanted string) (message *schemarow.Type, body []byte, cause string) {
	found := search{wanted: wanted}
	switch count, size := binary.Varint(data); {
	case size <= 0 || count < 0:
	case count > 0:
		found.descend(s, data[size:], count)
	case len(s.declared) > 0: // short for the first message
		return s.declared[0].message, data[size:], ""
	}
	switch {
	case found.first == nil:
		return nil, nil, "the message indexes after the schema id lead to no message of that schema"
	case found.second == nil:
		return found.first.message, found.body, ""
	case found.namesakes == 1:
		return found.named.message, found.body, ""
	default:
		return nil, nil, fmt.Sprintf("the message indexes after the schema id may mean %s or %s, as producers differ in whether they count maps: "+
			"set schema.message to the one that is meant", found.first.name, found.second.name)
	}
}

func (f *search) descend(s *scope, data []byte, count int64) {
	if count == 0 {
		f.add(s, data)
		return
	}
	if index, size := binary.Varint(data); size > 0 && uint64(index) < uint64(len(s.byIndex)) {
		for _, inner := range s.byIndex[index] {
			f.descend(inner, data[size:], count-1)
		}
	}
}

func (f *search) add(s *scope, body []byte) {
	if f.first == nil {
		f.first, f.body = s, body
	} else if f.second == nil {
		f.second = s
	}
	if s.isCalled(f.wanted) {
		f.named = s
		f.namesakes++
	}
}
