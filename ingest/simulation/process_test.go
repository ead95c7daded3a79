package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chute-ingest/chute/ingest"
)

const (
	drainTimeout = 25 * time.Second
	// A pipeline that begins more terms than this in a second does not back off.
	maxTermsPerSecond = 25
)

// process is one run of an instance, from its start to its exit or crash.
type process struct {
	world          *world
	name, instance string
	datacenter     string
	pipeline       *ingest.Pipeline
	cancel         context.CancelFunc

	crashed, draining, exited bool
	frozenUntil               time.Time
	// cutOffUntil says for how long a shard is out of its reach alone.
	cutOffUntil map[*shard]time.Time
	// terms counts those begun since termsSince.
	terms      int
	termsSince time.Time
}

func (w *world) addInstance() {
	w.slots = append(w.slots, nil)
	w.launch(len(w.slots)-1, 1)
}

// launch starts an instance, and starts it again whenever it ends.
func (w *world) launch(slot, life int) {
	p := &process{world: w, instance: fmt.Sprint("i", slot), name: fmt.Sprintf("i%d.%d", slot, life), datacenter: datacenter(slot % w.datacenters)}
	p.cutOffUntil = map[*shard]time.Time{}
	registry := prometheus.NewRegistry()
	p.pipeline = ingest.New(ingest.Options{
		Name: "events", Group: "chute.events", Topics: w.broker.topicNames(), DeadLetterTopic: deadLetterTopic,
		SessionTimeout: w.sessionTimeout, Workers: w.workers,
		Broker: client{process: p, broker: w.broker}, Log: w.history.logger(p.name), Registerer: registry,
	}, p.destination())
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel, w.slots[slot] = cancel, p

	dice := w.dice(p.name)
	w.after(w.latency(dice), func() {
		w.mu.Unlock()
		err := p.pipeline.Run(ctx)
		w.mu.Lock()
		p.exited = true
		w.auditMetrics(registry)
		w.history.add("%s exits: %v", p.name, err)
		if ctx.Err() == nil && (err != nil || !p.draining) {
			w.report(stopped, "%s: %v", p.name, err)
		}
		cancel()
		w.after(w.outage(dice), func() {
			if !w.closing {
				w.launch(slot, life+1)
			}
		})
	})
}

// crash ends all of the process's effects but for the messages that it has sent.
func (p *process) crash() {
	p.crashed = true
	p.cancel()
}

// freeze stops the process at its next contact with the world. Its timers run
// out meanwhile, as they would be found to have on waking.
func (p *process) freeze(dice *rand.Rand) {
	if now := time.Now(); now.After(p.frozenUntil) {
		p.frozenUntil = now.Add(p.world.outage(dice))
	}
}

// cutOff lets other members write a block that the process sends long after. Another shard keeps the batch open that long.
func (p *process) cutOff(s *shard, dice *rand.Rand) {
	w := p.world
	p.cutOffUntil[s] = time.Now().Add(between(dice, tokenGrace, 2*tokenGrace))
	if other := w.shards[(s.index+1)%len(w.shards)]; other != s {
		other.stalledUntil = p.cutOffUntil[s].Add(tokenGrace)
	}
	w.lasting(3 * tokenGrace)
}

func (p *process) drain() {
	if p.draining {
		return
	}
	p.draining = true
	p.pipeline.Drain()
	p.world.after(drainTimeout, p.cancel)
}

func (p *process) imperil(dice *rand.Rand, hazard float64) {
	w := p.world
	switch {
	case w.strikesAt(hazard*w.rates[crashInCall], crashInCall, dice, p.name):
		p.crash()
	case w.strikesAt(hazard*w.rates[freezeInCall], freezeInCall, dice, p.name):
		p.freeze(dice)
	}
}

// proceed waits out a freeze, after which goroutines wake in a seeded order.
func (p *process) proceed(ctx context.Context, key string) error {
	for time.Now().Before(p.frozenUntil) {
		p.world.sleep(time.Until(p.frozenUntil) + between(p.world.dice(key), 0, time.Millisecond))
	}
	if p.crashed {
		return errCrashed
	}
	return context.Cause(ctx)
}

func (p *process) countTerm() {
	if time.Since(p.termsSince) > time.Second {
		p.terms, p.termsSince = 0, time.Now()
	}
	if p.terms++; p.terms > maxTermsPerSecond {
		p.world.report(spinning, "%s began %d terms within a second", p.name, p.terms)
		p.crash()
	}
}
