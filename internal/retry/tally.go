package retry

import "time"

// Tally keeps an event that needs no waiting from filling the log. Its zero value
// is ready, for one goroutine at a time.
type Tally struct {
	repeats repeats
	total   int
}

// Add counts n more. It returns the count since the last quiet spell, and whether to log it now.
func (t *Tally) Add(n int) (total int, due bool) {
	if t.repeats == nil {
		t.repeats = repeats{}
	}
	times, due := t.repeats.note("", time.Now())
	if times == 1 {
		t.total = 0
	}
	t.total += n
	return t.total, due
}
