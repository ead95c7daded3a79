package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// scenario is what a seed fixes before the run begins.
type scenario struct {
	seed                   uint64
	instances, datacenters int
	topics, partitions     int
	shardKinds             []shardKind
	key                    string
	minCopies              int
	// rekeys lets a redirect change the key. No process ends then, as the next would not know the old key.
	rekeys                         bool
	static                         bool
	sessionTimeout, maxWait, storm time.Duration
	maxRows, workers               int
	// burst is the most records that are appended at once, and malformed their share of bad ones.
	burst     int
	malformed float64
	// rejected is the share of rows that break the table's rule.
	rejected float64
	rule     rule
	// silentDuplicates are those of 24.8 and 25.8, which report one only if they hold its part.
	silentDuplicates bool
	// slowest bounds an ordinary message's latency, and lag the time to fetch a part.
	slowest, lag time.Duration
	rates        map[event]float64
}

type shardKind struct {
	replicated bool
	replicas   int
}

const (
	hashKey   = "intHash64(id)"
	randomKey = "rand()"
	// One seed in so many has the largest cluster, and one a flood of bad records.
	largeEvery, floodEvery = 100, 50
)

func newScenario(seed uint64) scenario {
	dice := rand.New(rand.NewPCG(seed, 0))
	s := scenario{
		seed:             seed,
		instances:        oneOf(dice, 1, 2, 2, 3, 3, 4),
		datacenters:      1 + dice.IntN(3),
		topics:           oneOf(dice, 1, 1, 2),
		partitions:       1 + dice.IntN(4),
		key:              oneOf(dice, hashKey, randomKey),
		static:           dice.IntN(3) == 0,
		sessionTimeout:   oneOf(dice, 6*time.Second, 10*time.Second, 45*time.Second),
		maxWait:          between(dice, 100*time.Millisecond, 3*time.Second),
		storm:            between(dice, 20*time.Second, 70*time.Second),
		maxRows:          oneOf(dice, 8, 30, 10_000),
		workers:          1,
		burst:            oneOf(dice, 3, 10, 20),
		malformed:        oneOf(dice, 0, 0.02, 0.3),
		rejected:         oneOf(dice, 0, 0, 0.02, 0.2),
		rule:             oneOf(dice, rules()...),
		silentDuplicates: dice.IntN(3) > 0,
		slowest:          oneOf(dice, 2*time.Millisecond, 20*time.Millisecond, 100*time.Millisecond),
		lag:              oneOf(dice, 10*time.Millisecond, 300*time.Millisecond, 2*time.Second),
		rates:            map[event]float64{},
	}
	kind := oneOf(dice, shardKind{false, 1}, shardKind{false, 2}, shardKind{true, 1}, shardKind{true, 2}, shardKind{true, 2}, shardKind{true, 3}, shardKind{true, 3})
	shards := 1 + dice.IntN(3)
	if kind.replicated && kind.replicas > 1 {
		s.minCopies = oneOf(dice, 0, 0, 0, 0, 1, 2)
	}
	if s.slowest >= 100*time.Millisecond {
		s.rejected /= 5 // each takes a dozen calls, and the backlog must end in time
	}
	switch {
	case seed%largeEvery == 0:
		s.instances, s.datacenters, s.topics, s.partitions, s.burst, s.maxRows = 12, 3, 2, 12, 60, 10_000
		kind, shards, s.minCopies = shardKind{true, 3}, 10, 0
		s.rejected /= 10
	case seed%floodEvery == 1: // more refused offsets than an intent holds
		s.topics, s.partitions, s.burst, s.malformed, s.maxRows, s.workers = 1, 1, 6000, 0.5, 10_000, 2
		s.rejected /= 100
	}
	for range shards {
		s.shardKinds = append(s.shardKinds, kind)
		if s.minCopies == 0 && shards <= 3 && dice.IntN(4) == 0 {
			kind = shardKind{kind.replicated, 1 + dice.IntN(3)}
		}
	}
	// Each run leaves some faults out, so that the others can lead further.
	for _, f := range faults() {
		s.rates[f.event] = f.rate * oneOf(dice, 0, 0.3, 1, 1)
		if f.perCall {
			s.rates[f.event] /= float64(shards)
		}
	}
	if s.rekeys = dice.IntN(12) == 0; s.rekeys {
		s.rates[crash], s.rates[crashInCall], s.rates[drain], s.rates[join], s.rates[redirect] = 0, 0, 0, 0, 0.1
		s.rates[alter] = 0 // a batch under the old key could be finished with the old columns only
	}
	if seed%floodEvery == 1 {
		s.rates[everyRowFails] = 0 // reading a flood again at each retry would take most of the test's time
	}
	return s
}

func (s scenario) String() string {
	return fmt.Sprintf("%d instances (static %t, session %v), %d topics of %d partitions, shards (replicated, replicas) %v, min_copies %d, key %s, rule %+v",
		s.instances, s.static, s.sessionTimeout, s.topics, s.partitions, s.shardKinds, s.minCopies, s.key, s.rule)
}
