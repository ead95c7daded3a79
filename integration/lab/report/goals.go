package report

import (
	"cmp"
	"fmt"
	"slices"
)

// The workloads that the goals name.
const (
	Reference    = "events"
	SinkBaseline = "sink-2x8"
)

// Goal is one figure against what it should be.
type Goal struct {
	Contender string  `json:"contender"`
	Name      string  `json:"name"`
	On        string  `json:"on"`
	Value     float64 `json:"value"`
	Figure    string  `json:"figure"`
	Goal      string  `json:"goal"`
	Met       bool    `json:"met"`

	worstOnly bool
}

type limit struct {
	value float64
	lower bool
}

func atLeast(value float64) limit { return limit{value, true} }
func atMost(value float64) limit  { return limit{value, false} }

func (l limit) judge(name, format string, value float64) Goal {
	g := Goal{Name: name, Value: value, Figure: fmt.Sprintf(format, value), Goal: fmt.Sprintf(format+" or less", l.value), Met: value <= l.value}
	if l.lower {
		g.Goal, g.Met = fmt.Sprintf(format+" or more", l.value), value >= l.value
	}
	return g
}

// Goals lists those that the heats have figures for. Of memory and allocations,
// which every heat has, it lists the worst and any that miss.
func Goals(heats []Heat) []Goal {
	all := []Goal{}
	worst := map[[2]string]int{}
	for _, h := range heats {
		for _, own := range h.chutes() {
			for _, g := range h.goals(own, heats) {
				g.Contender, g.On = own.Contender, h.title()
				key := [2]string{g.Contender, g.Name}
				switch i, seen := worst[key]; {
				case g.Value == 0:
				case !g.worstOnly || !seen || !all[i].Met && !g.Met:
					worst[key], all = len(all), append(all, g)
				case g.Value > all[i].Value:
					all[i] = g
				}
			}
		}
	}
	return all
}

func (h Heat) goals(own Result, heats []Heat) (goals []Goal) {
	s := own.Summary
	for i, c := range h.comparisons(s) {
		if h.Workload == Reference && h.Format == "json" {
			goals = append(goals, c.goal.judge(c.name, "%.2fx", c.ratio))
		} else if i == 0 {
			goals = append(goals, atLeast(1.5).judge(c.name, "%.2fx", c.ratio))
		}
	}
	baseline := slices.IndexFunc(heats, func(b Heat) bool { return b.Workload == SinkBaseline && b.Format == h.Format && b.Mode == h.Mode })
	if h.Sink && h.Workload != SinkBaseline && baseline >= 0 {
		cost := ratio(s.ClientCPU, heats[baseline].Of(own.Contender).ClientCPU)
		goals = append(goals, atMost(1.3).judge("CPU a row against 2 shards and 8 partitions", "%.2fx", cost))
	}
	if h.Mode == Rate && h.GivenRate == 0 {
		goals = append(goals, atMost(600).judge("p99 to visible, at half the top rate", "%.0f ms", s.P99*1e3))
	}
	for _, t := range s.Trends {
		g := Goal{Name: t.Name + ", last third against first", Value: ratio(t.Last, t.First), Goal: "flat", Met: !t.Grows}
		g.Figure = figure("%.2fx", g.Value)
		goals = append(goals, g)
	}
	memory := atMost(float64(cmp.Or(h.MemoryMiB, 512))).judge("peak memory", "%.0f MiB", float64(s.PeakMemory)/(1<<20))
	// The count is the whole process's, so it cannot reach zero; any allocation for each row makes it 1.
	allocations := atMost(0.1).judge("allocations a row", "%.3f", s.Allocations)
	memory.worstOnly, allocations.worstOnly = true, true
	if h.Mode != Drain {
		return append(goals, memory)
	}
	return append(goals, allocations, memory)
}
