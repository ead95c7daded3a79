package retry

import (
	"maps"
	"strings"
	"time"
	"unicode"
)

const (
	// A fault that lasts, or keeps coming back, is logged again this often.
	reminderInterval = 5 * time.Minute
	// After this long without it, a fault counts as a new one.
	forgetAfter = time.Minute
)

// repeats keeps a fault from filling the log.
type repeats map[string]repeat

type repeat struct {
	count            int
	seenAt, loggedAt time.Time
}

// note returns how often a fault has occurred, and whether to log it now.
func (r repeats) note(message string, now time.Time) (count int, due bool) {
	maps.DeleteFunc(r, func(_ string, old repeat) bool { return now.Sub(old.seenAt) >= forgetAfter })
	key := gist(message)
	fault := r[key]
	fault.count, fault.seenAt = fault.count+1, now
	if due = now.Sub(fault.loggedAt) >= reminderInterval; due {
		fault.loggedAt = now
	}
	r[key] = fault
	return fault.count, due
}

// gist leaves out what differs from one attempt to the next: the local end of a
// connection, and bare numbers such as a count of parts. Addresses stay.
func gist(message string) string {
	var kept []string
	for word := range strings.FieldsSeq(message) {
		if _, remote, found := strings.Cut(word, "->"); found {
			word = remote
		}
		if strings.ContainsFunc(word, unicode.IsLetter) || strings.Contains(strings.TrimRight(word, ":"), ":") {
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, " ")
}
