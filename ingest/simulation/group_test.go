package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
)

var errUnknownMember = errors.New("the coordinator does not know the member")

// group is the coordinator of a classic group with a cooperative balancer.
type group struct {
	world      *world
	partitions []kafka.Partition
	members    []*member
	// replaced lists the earlier ids of static members.
	replaced    []string
	joins       int
	generation  int32
	rebalancing bool
	changed     signal
	// goal is who should own each partition, once its last owner has let go.
	goal map[kafka.Partition]*member
}

type member struct {
	id, instance, label string
	// joined is true while the member waits for a rebalance to end.
	joined            bool
	claimed, assigned []kafka.Partition
	seen              time.Time
}

type assignment struct {
	generation kafka.Generation
	partitions []kafka.Partition
}

func (a assignment) String() string { return fmt.Sprint(a.generation, a.partitions) }

func (g *group) find(id string) (*member, error) {
	if i := slices.IndexFunc(g.members, func(m *member) bool { return m.id == id }); i >= 0 {
		return g.members[i], nil
	}
	if slices.Contains(g.replaced, id) {
		return nil, kafka.ErrFenced
	}
	return nil, errUnknownMember
}

func (g *group) join(p *process, id, label string, claimed []kafka.Partition) (assignment, error) {
	returned := false
	if id == "" {
		id, returned = g.admit(p, label)
	}
	m, err := g.find(id)
	if err != nil {
		return assignment{}, err
	}
	// A static member takes its partitions back without a rebalance.
	if !returned || g.rebalancing || !g.isAllAssigned() {
		m.joined, m.claimed = true, claimed
		g.rebalance()
		g.world.await(context.Background(), &g.changed, func() bool { return !m.joined || m.id != id || !slices.Contains(g.members, m) })
	}
	m, err = g.find(id)
	if err != nil {
		return assignment{}, err
	}
	return assignment{kafka.Generation{MemberID: id, Number: g.generation}, m.assigned}, nil
}

func (g *group) admit(p *process, label string) (id string, returned bool) {
	g.joins++
	id = fmt.Sprintf("%s#%d", p.name, g.joins)
	if i := slices.IndexFunc(g.members, func(m *member) bool { return m.instance == p.instance }); i >= 0 && g.world.static {
		m := g.members[i]
		g.replaced = append(g.replaced, m.id)
		m.id, m.seen = id, time.Now()
		g.changed.raise()
		g.world.note(staticReturn, id)
		return id, true
	}
	m := &member{id: id, instance: p.instance, label: label, seen: time.Now()}
	g.members = append(g.members, m)
	g.watchSession(m)
	return id, false
}

func (g *group) watchSession(m *member) {
	w := g.world
	// Members that a rebalance has released together do not expire at one instant.
	w.after(time.Until(m.seen.Add(w.sessionTimeout))+between(w.dice(m.id), 1, time.Millisecond), func() {
		if m.joined {
			m.seen = time.Now()
		}
		switch {
		case !slices.Contains(g.members, m):
		case time.Since(m.seen) < w.sessionTimeout:
			g.watchSession(m)
		default:
			if !w.closing {
				w.note(sessionExpired, m.id)
			}
			g.leave(m.id)
		}
	})
}

func (g *group) leave(id string) bool {
	m, err := g.find(id)
	if err == nil {
		g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
		g.changed.raise()
		g.rebalance()
	}
	return err == nil
}

func (g *group) heartbeat(as kafka.Generation) error {
	m, err := g.find(as.MemberID)
	if err != nil {
		return err
	}
	if m.seen = time.Now(); g.rebalancing || as.Number != g.generation {
		return kafka.ErrRebalancing
	}
	return nil
}

// admitCommit lets the current generation commit until the next one begins.
func (g *group) admitCommit(as kafka.Generation) error {
	if _, err := g.find(as.MemberID); err != nil {
		return fmt.Errorf("commit: %v", err) //nolint:errorlint // as from the real client, this is no kafka.ErrFenced
	}
	if as.Number != g.generation {
		return kafka.ErrRebalancing
	}
	return nil
}

// shuffle begins a rebalance after which partitions change hands.
func (g *group) shuffle(dice *rand.Rand) {
	if len(g.members) > 0 {
		for range 1 + dice.IntN(3) {
			g.goal[oneOf(dice, g.partitions...)] = oneOf(dice, g.members...)
		}
		g.rebalance()
	}
}

// rebalance begins one, and ends it if every member has joined.
func (g *group) rebalance() {
	if g.rebalancing = slices.ContainsFunc(g.members, func(m *member) bool { return !m.joined }); g.rebalancing || len(g.members) == 0 {
		return
	}
	g.generation++
	g.balance()
	for _, m := range g.members {
		m.assigned = slices.DeleteFunc(slices.Clone(g.partitions), func(p kafka.Partition) bool {
			return g.goal[p] != m || slices.ContainsFunc(g.members, func(other *member) bool { return other != m && slices.Contains(other.claimed, p) })
		})
		m.joined, m.seen = false, time.Now()
	}
	g.changed.raise()
}

// balance moves partitions from members that are gone, or have two more than another.
func (g *group) balance() {
	load := map[*member]int{}
	for _, m := range g.goal {
		load[m]++
	}
	for _, p := range g.partitions {
		owner, idlest := g.goal[p], slices.MinFunc(g.members, func(a, b *member) int { return load[a] - load[b] })
		if !slices.Contains(g.members, owner) || load[owner] > load[idlest]+1 {
			g.goal[p] = idlest
			load[owner]--
			load[idlest]++
		}
	}
}

// isAtRest reports whether every instance has joined, and no partition is on the move.
func (g *group) isAtRest() bool {
	return !g.rebalancing && g.isAllAssigned() && len(g.members) == len(g.world.slots) &&
		!slices.ContainsFunc(g.world.slots, func(p *process) bool { return p.exited || p.draining })
}

func (g *group) isAllAssigned() bool {
	assigned := 0
	for _, m := range g.members {
		assigned += len(m.assigned)
	}
	return assigned == len(g.partitions)
}
