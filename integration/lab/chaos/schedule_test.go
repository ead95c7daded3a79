package chaos

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAScheduleBeginsWithEveryChosenFaultAndKeepsVictimsApart(t *testing.T) {
	common := []fault{{name: kill}, {name: freeze}, {name: drain}}
	victims := []victim{
		single("", "a", common...), single("", "b", common...), single("", "c", common...),
		{parts: []string{"a", "b"}, faults: []fault{{name: killWriter}}},
		{parts: []string{"b", "c"}, faults: []fault{{name: moveLeaders}, {name: staleBroker}}},
	}
	names := []string{freeze, kill, killWriter, staleBroker}
	for seed := range uint64(200) {
		var dealt []string
		for _, round := range schedule(rand.New(rand.NewPCG(seed, 0)), victims, names, 20) {
			var parts []string
			for _, s := range round {
				dealt, parts = append(dealt, s.fault.name), append(parts, s.victim.parts...)
			}
			if slices.Sort(parts); len(parts) != len(slices.Compact(slices.Clone(parts))) {
				t.Fatalf("seed %d: one round touches %q", seed, parts)
			}
		}
		first, all := slices.Sorted(slices.Values(dealt[:len(names)])), slices.Compact(slices.Sorted(slices.Values(dealt)))
		if len(dealt) != 20 || !slices.Equal(first, names) || !slices.Equal(all, names) {
			t.Fatalf("seed %d dealt %q", seed, dealt)
		}
	}
}
