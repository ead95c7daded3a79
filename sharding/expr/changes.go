package expr

import (
	"context"
	"fmt"
	"slices"
)

// A change is something that older servers compute otherwise for ordinary rows, or
// not at all. The evaluator has one answer, so that an upgrade cannot move the rows
// of an open batch, and a trial refuses an expression on a server that has another.
type change struct {
	subject string
	// holds is a condition that is true on a server that agrees with the evaluator.
	// The server is asked, as the release that brought a change is seldom known.
	holds string
}

func fixedStringCRC() change {
	return change{"CRC32 of a FixedString", "arrayMap(x -> CRC32(toFixedString(x, 2)), materialize(['ab', 'cd'])) = [CRC32('ab'), CRC32('cd')]"}
}

func hashOfNullableElements() change {
	return change{"a hash of an array, tuple or map with Nullable elements", "cityHash64(materialize([toNullable(1)])) = cityHash64([1])"}
}

func wholeShift() change {
	return change{"bitShiftLeft or bitShiftRight by a count that may reach the value's width", "bitShiftRight(materialize(toInt8(-1)), 8) = 0"}
}

func zoneThroughCast() change {
	return change{"a CAST of a time with a zone to a type without one", "toTypeName(CAST(toDateTime(0, 'Asia/Tokyo'), 'DateTime')) != 'DateTime'"}
}

func intervalOfDate32() change {
	return change{"toStartOfInterval of a Date32", "toStartOfInterval(toDate32(1), INTERVAL 1 YEAR) = toDate(0)"}
}

func ticksOfSeconds() change {
	return change{"toUnixTimestamp64Second or fromUnixTimestamp64Second", "toUnixTimestamp64Second(fromUnixTimestamp64Second(1)) = 1"}
}

func notBeforeBracket() change {
	return change{"NOT (x) before an operator", "(NOT (0) + 1) = 0"}
}

// relyOn notes that what is being compiled is right only on a server that has the change.
func (c *compiler) relyOn(needed change) {
	if !slices.Contains(c.changes, needed) {
		c.changes = append(c.changes, needed)
	}
}

// hasNotBeforeBracket finds NOT (a) = b, which older servers read as a call of the function not.
func (ts tokens) hasNotBeforeBracket() bool {
	looser := []string{")", "]", ",", "?", ":", "AND", "OR", "AS", "WHEN", "THEN", "ELSE", "END"}
	for i := range ts {
		if ts.is(i, "NOT") && ts.is(i+1, "(") {
			next := ts.closing(i+1) + 1
			if next < len(ts) && !slices.ContainsFunc(looser, func(text string) bool { return ts.is(next, text) }) {
				return true
			}
		}
	}
	return false
}

// askFor fails for the first change that the server lacks.
func (t Trial) askFor(ctx context.Context, changes []change) error {
	for _, needed := range changes {
		answer, err := t.Query(ctx, "SELECT toString("+needed.holds+") "+uncompiled)
		switch {
		case err != nil:
			return fmt.Errorf("asking the server for %s: %.400w", needed.subject, err)
		case len(answer) != 1 || !slices.Equal(answer[0], []string{"1"}):
			return fmt.Errorf("this version computes %s otherwise than later ones and chute: upgrade it, or write the expression without that", needed.subject)
		}
	}
	return nil
}
