package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/chute-ingest/chute/ingest/sample"
)

// adviceOn samples rows whose values next draws, and places them as a hash would.
func adviceOn(rows int, weights []uint32, next func() uint64) (subjects []Subject) {
	var slots []int
	for shard, weight := range weights {
		slots = append(slots, slices.Repeat([]int{shard}, int(weight))...)
	}
	s := newKeySample(weights, func(key uint64) string { return strconv.FormatUint(key, 10) })
	for row := range rows {
		value := next()
		key := rand.NewPCG(value, 1).Uint64()
		s.add(row/sample.StretchLength, key, slots[key%uint64(len(slots))], fmt.Sprint(value))
	}
	for _, f := range s.judge(&Sample{}, nil) {
		if f.Level == Advice {
			subjects = append(subjects, f.Subject)
		}
	}
	return subjects
}

func layouts() [][]uint32 {
	return [][]uint32{{1, 1}, {1, 2, 5}, {1, 0, 20}, slices.Repeat([]uint32{1}, 40)}
}

func TestAGoodKeyRaisesNoAlarm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, weights := range layouts() {
		for _, rows := range []int{1, 10, 100, 300, 500, 1000, 20_000} {
			// A session is that many records of one user in a row.
			for _, session := range []int{1, 10, 50} {
				for range min(20, 20_000/rows) {
					var user uint64
					if advice := adviceOn(rows, weights, func() uint64 {
						if user == 0 || random.IntN(session) == 0 {
							user = random.Uint64()
						}
						return user
					}); advice != nil {
						t.Errorf("weights %v, %d rows, sessions of %d: %v", weights, rows, session, advice)
					}
				}
			}
		}
	}
}

func TestBadKeysAreFound(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	hot := func(share float64, others uint64) func() uint64 {
		return func() uint64 {
			if random.Float64() < share {
				return 0
			}
			return 1 + random.Uint64N(others)
		}
	}
	for _, c := range []struct {
		rows int
		next func() uint64
		want []Subject
	}{
		{500, hot(1, 1), []Subject{lowCardinalitySubject}},
		{500, hot(0, 5), []Subject{lowCardinalitySubject}},
		{20_000, hot(0, 30), []Subject{lowCardinalitySubject}},
		{20_000, hot(0.6, 20), []Subject{lowCardinalitySubject, hotValuesSubject}},
		{2000, hot(0.3, 1e9), []Subject{hotValuesSubject}},
		{20_000, hot(0.12, 1e9), []Subject{hotValuesSubject}},
		{20_000, hot(0.97, 1e9), []Subject{lowCardinalitySubject, hotValuesSubject}},
	} {
		for _, weights := range layouts() {
			if got := adviceOn(c.rows, weights, c.next); !slices.Equal(got, c.want) {
				t.Errorf("weights %v, %d rows: advice on %v, not on %v", weights, c.rows, got, c.want)
			}
		}
	}
}
