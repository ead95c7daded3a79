package check

import "math"

const (
	// falseAlarms is the chance, at most, of one kind of finding on a key that does not deserve it.
	falseAlarms = 1e-4
	// leastRuns is how many runs it takes to tell a lasting share from a burst.
	leastRuns = 5
)

// tally counts some of a sample's rows, by the run that holds them. Neighbouring
// records are not independent: one session may fill a whole run.
type tally struct {
	rows int
	runs []runCount // in order, without zeros
}

type runCount struct{ run, rows int }

func (t *tally) add(run int) {
	if len(t.runs) == 0 || t.runs[len(t.runs)-1].run != run {
		t.runs = append(t.runs, runCount{run: run})
	}
	t.runs[len(t.runs)-1].rows++
	t.rows++
}

func (t *tally) shareOf(all *tally) float64 { return float64(t.rows) / float64(all.rows) }

// exceeds reports whether t's share of all is above limit beyond the doubt that
// sampling leaves, where that many tallies are put to this test.
func (t *tally) exceeds(limit float64, all *tally, tests float64) bool {
	share := t.shareOf(all)
	if share <= limit || len(t.runs) < leastRuns {
		return false
	}
	// The exponent of Chernoff's bound, which unlike the normal curve also holds for rare values.
	divergence := share * math.Log(share/limit)
	if share < 1 {
		divergence += (1 - share) * math.Log((1-share)/(1-limit))
	}
	// Few runs show their variance poorly, which Student's heavier tail allows for.
	freedom := float64(len(all.runs) - 1)
	return freedom/2*math.Log1p(2*t.effectiveRows(limit, all)*divergence/freedom) > math.Log(tests/falseAlarms)
}

// effectiveRows is how many independent rows would fix t's share as well as the
// sample does, going by how much the share varies among the runs.
func (t *tally) effectiveRows(limit float64, all *tally) float64 {
	share, rows, runs, own := t.shareOf(all), float64(all.rows), float64(len(all.runs)), t.runs
	// Runs may agree by luck, so one more is imagined that is all or nothing.
	spread := limit * (1 - limit)
	squares := spread * (rows / runs) * (rows / runs)
	for _, run := range all.runs {
		surplus := -share * float64(run.rows)
		if len(own) > 0 && own[0].run == run.run {
			surplus, own = surplus+float64(own[0].rows), own[1:]
		}
		squares += surplus * surplus
	}
	return min(rows, max(share*(1-share), spread)*rows*rows/squares)
}
