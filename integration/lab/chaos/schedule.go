package chaos

import (
	"math/rand/v2"
	"slices"
	"time"
)

// strike is one fault on one victim.
type strike struct {
	victim        victim
	fault         fault
	delay, length time.Duration
}

// schedule deals count faults of these names into rounds of up to three, whose
// victims share no part. Every name comes once before any comes twice, so that
// a short run leaves none out.
func schedule(random *rand.Rand, victims []victim, names []string, count int) (rounds [][]strike) {
	unmet := slices.Clone(names)
	for count > 0 {
		var round []strike
		var busy []string
		for range min(1+random.IntN(3), count) {
			wanted := names
			if len(unmet) > 0 {
				wanted = unmet
			}
			s, found := draw(random, victims, wanted, busy)
			if !found {
				break
			}
			round, busy = append(round, s), append(busy, s.victim.parts...)
			unmet = slices.DeleteFunc(unmet, func(name string) bool { return name == s.fault.name })
		}
		rounds, count = append(rounds, round), count-len(round)
	}
	return rounds
}

// draw picks a victim that is not busy, and then one of its wanted faults.
func draw(random *rand.Rand, victims []victim, wanted, busy []string) (strike, bool) {
	for _, at := range random.Perm(len(victims)) {
		v := victims[at]
		faults := slices.DeleteFunc(slices.Clone(v.faults), func(f fault) bool { return !slices.Contains(wanted, f.name) })
		if len(faults) == 0 || slices.ContainsFunc(v.parts, func(part string) bool { return slices.Contains(busy, part) }) {
			continue
		}
		s := strike{v, faults[random.IntN(len(faults))], randomUpTo(random, time.Second), randomUpTo(random, 2*time.Second)}
		if random.IntN(5) == 0 {
			s.length += sessionTimeout // long enough to be expelled, by Kafka and by ZooKeeper
		}
		return s, true
	}
	return strike{}, false
}

func randomUpTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}
