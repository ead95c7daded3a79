package retry

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestATallyIsDueAtFirstThenAsAReminderAndAfterAQuietSpell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tally Tally
		var logged []int
		for _, pause := range append(slices.Repeat([]time.Duration{time.Second}, 400), forgetAfter) {
			time.Sleep(pause)
			if total, due := tally.Add(2); due {
				logged = append(logged, total)
			}
		}
		if want := []int{2, 602, 2}; !slices.Equal(logged, want) {
			t.Errorf("logged %v, not %v", logged, want)
		}
	})
}
