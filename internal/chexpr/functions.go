package chexpr

import (
	"math"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/internal/chtype"
)

// A builder types a call and picks its kernel, or returns nil for arguments that it does not support.
type builder func(c *call) *node

type function struct {
	name         string
	takes        string // for people: in errors and in the documentation
	fewest, most int
	build        builder
}

const many = math.MaxInt

// lookUp ignores case, which the server does for some functions and not for others.
func lookUp(name string) (function, bool) {
	name = strings.ToLower(name)
	if target, ok := aliases()[name]; ok {
		name = target
	}
	all := functions()
	i := slices.IndexFunc(all, func(f function) bool { return strings.EqualFold(f.name, name) })
	if i < 0 {
		return function{}, false
	}
	return all[i], true
}

func aliases() map[string]string {
	return map[string]string{"rand32": "rand", "_cast": "CAST"}
}

func functions() []function {
	return append(hashFunctions(), []function{
		{"intHash32", "integer", 1, 1, buildIntHash32},
		{"intHash64", "integer", 1, 1, buildIntHash64},
		{"rand", "anything", 0, 1, buildRand},
		{"rand64", "anything", 0, 1, (*call).draw},
		{"generateUUIDv4", "anything", 0, 1, buildUUID(4)},
		{clockFunction, "", 0, 0, buildClock},
		{"toDateTime", "", 1, 2, buildToDateTime},
		{"toDateTime64", "", 2, 3, buildToDateTime64},
		{"toDate", "", 1, 2, buildToDate(chtype.Date)},
		{"CAST", "a value and a type", 2, 2, buildCast},
		{"tupleElement", "a tuple and a constant place or name", 2, 2, buildTupleElement},
	}...)
}
