package simulation

import (
	"math/rand/v2"
	"slices"
	"time"
)

// event is a fault, or a state that faults must bring about for the simulation to prove anything.
type event string

const (
	slowMessage event = "a slow message"
	requestLost event = "a request lost"
	answerLost  event = "an answer lost"

	commitRefused  event = "a commit refused"
	commitPartial  event = "a commit stored in part"
	commitLate     event = "a commit delivered after its sender gave up"
	commitSlow     event = "a commit slow to be replicated"
	lettersStall   event = "the dead-letter topic takes nothing for a while"
	leadersDeposed event = "leaders move without their knowledge"
	rebalance      event = "a rebalance that moves partitions"

	crashInCall  event = "a crash during a call"
	freezeInCall event = "a freeze during a call"
	crash        event = "a crash"
	freeze       event = "a freeze"
	drain        event = "a drain"
	join         event = "a new instance"
	redirect     event = "new weights, roles or shards"

	alter          event = "an ALTER, shard by shard"
	everyRowFails  event = "a shard fails every row for a while"
	cutOffInReplay event = "an instance is cut off from a shard in a replay"
	dataLate       event = "a block is long on its way"
	tooManyParts   event = "too many parts"
	shardStalls    event = "a shard takes no insert for a minute"
	writerDies     event = "a writer dies with a new part"
	writerFreezes  event = "a writer freezes with data in its socket"
	replicaDies    event = "a replica dies"
	replicaFreezes event = "a replica freezes"
	keeperLost     event = "a replica turns read-only"
	replicaDropped event = "a dead replica is dropped"

	newKey          event = "a new sharding key"
	sessionExpired  event = "a session expired"
	staticReturn    event = "a static member took its place back"
	commitFenced    event = "a commit named an old generation"
	largeIntent     event = "an intent of over 2,000 bytes"
	duplicate       event = "a duplicate"
	hollowDuplicate event = "a duplicate of a part that no working replica holds"
	quorumFailed    event = "a quorum part discarded"
	partLost        event = "a part lost"
	oneCopy         event = "a part left with one copy"
	receiveTimedOut event = "data after receive_timeout"
	silentDuplicate event = "a duplicate that the server does not report"

	offsetsAwaited  event = "a fetch of offsets waited for a commit"
	offsetsUnstable event = "a fetch of offsets failed with UNSTABLE_OFFSET_COMMIT"
	staleEnd        event = "a stale leader's end lay below the committed offset"
	staleEpoch      event = "a leader older than the position could not tell of a cut"
	staleFetch      event = "a stale leader lacked records of a replay"

	rejectedLetter     event = "a dead letter for a rejected row"
	goodRowFailed      event = "a good row failed by itself in a rehearsal"
	storedThenRejected event = "a stored block was rejected when sent again"
	additionAwaited    event = "a batch waited for an added column to reach all shards"
	extraSent          event = "a value for an added column"
	columnRetyped      event = "a block met a narrowed column"
	tooWideLetter      event = "a dead letter for a value that no longer fits"
	widened            event = "a narrowed column widened again"
	columnGone         event = "a block met a renamed column"
	mappingAwaited     event = "a pipeline waited for a renamed column's mapping"
)

func consequences() []event {
	return []event{
		replicaDropped, newKey, sessionExpired, staticReturn, commitFenced, largeIntent,
		duplicate, hollowDuplicate, quorumFailed, partLost, oneCopy, receiveTimedOut, silentDuplicate,
		offsetsAwaited, offsetsUnstable, staleEnd, staleEpoch, staleFetch,
		rejectedLetter, goodRowFailed, storedThenRejected,
		additionAwaited, extraSent, columnRetyped, tooWideLetter, widened, columnGone, mappingAwaited,
	}
}

type fault struct {
	event event
	// rate is the highest odds at each occasion.
	rate float64
	// perCall marks a fault whose occasions grow with the number of shards.
	perCall bool
	// inject is set for the faults whose occasion is the passing of a second.
	inject func(*world, *rand.Rand)
}

func faults() []fault {
	onProcess := func(act func(*process, *rand.Rand)) func(*world, *rand.Rand) {
		return func(w *world, dice *rand.Rand) { act(oneOf(dice, w.slots...), dice) }
	}
	onNode := func(act func(*node, *rand.Rand)) func(*world, *rand.Rand) {
		return func(w *world, dice *rand.Rand) { act(oneOf(dice, oneOf(dice, w.shards...).nodes...), dice) }
	}
	return []fault{
		{event: slowMessage, rate: 0.03, perCall: true},
		{event: requestLost, rate: 0.02, perCall: true},
		{event: answerLost, rate: 0.04, perCall: true},
		{event: commitRefused, rate: 0.05},
		{event: commitPartial, rate: 0.25},
		{event: commitLate, rate: 0.08},
		{event: commitSlow, rate: 0.05},
		{event: crashInCall, rate: 0.004, perCall: true},
		{event: freezeInCall, rate: 0.004, perCall: true},
		{event: tooManyParts, rate: 0.1, perCall: true},
		{event: cutOffInReplay, rate: 0.1, perCall: true},
		{event: dataLate, rate: 0.01, perCall: true},
		{event: writerDies, rate: 0.25, perCall: true},
		{event: writerFreezes, rate: 0.04, perCall: true},
		{event: rebalance, rate: 0.15, inject: func(w *world, dice *rand.Rand) { w.broker.group.shuffle(dice) }},
		{event: crash, rate: 0.04, inject: onProcess(func(p *process, _ *rand.Rand) { p.crash() })},
		{event: freeze, rate: 0.03, inject: onProcess((*process).freeze)},
		{event: drain, rate: 0.05, inject: onProcess(func(p *process, _ *rand.Rand) { p.drain() })},
		{event: join, rate: 0.02, inject: func(w *world, _ *rand.Rand) { w.addInstance() }},
		{event: redirect, rate: 0.08, inject: (*world).redirect},
		{event: shardStalls, rate: 0.015, inject: func(w *world, dice *rand.Rand) {
			oneOf(dice, w.shards...).stalledUntil = time.Now().Add(w.lasting(between(dice, tokenGrace, 3*tokenGrace)))
		}},
		{event: leadersDeposed, rate: 0.05, inject: func(w *world, dice *rand.Rand) { w.broker.deposeLeaders(dice) }},
		{event: lettersStall, rate: 0.03, inject: func(w *world, dice *rand.Rand) { w.broker.stallLetters(dice) }},
		{event: alter, rate: 0.04, inject: (*world).alter},
		{event: everyRowFails, rate: 0.03, inject: (*world).failEveryRow},
		{event: replicaDies, rate: 0.04, inject: onNode((*node).kill)},
		{event: replicaFreezes, rate: 0.03, inject: onNode((*node).freeze)},
		{event: keeperLost, rate: 0.03, inject: onNode((*node).loseKeeper)},
	}
}

func (w *world) strikes(e event, dice *rand.Rand, subject string) bool {
	return w.strikesAt(w.rates[e], e, dice, subject)
}

func (w *world) strikesAt(odds float64, e event, dice *rand.Rand, subject string) bool {
	struck := w.stormy && dice.Float64() < odds
	if struck {
		w.note(e, subject)
	}
	return struck
}

func (w *world) note(e event, subject string) {
	w.events[e]++
	w.history.add("** %s (%s)", e, subject)
}

// outage is how long a fault lasts: a moment, about a session, or longer than a settled batch's token.
func (w *world) outage(dice *rand.Rand) time.Duration {
	return w.lasting(oneOf(dice,
		between(dice, 50*time.Millisecond, 2*time.Second),
		between(dice, 2*time.Second, 15*time.Second),
		between(dice, tokenGrace, tokenGrace+30*time.Second)))
}

// rage appends records and injects faults until the storm is over.
func (w *world) rage() {
	timed := slices.DeleteFunc(faults(), func(f fault) bool { return f.inject == nil })
	dice := w.dice("storm")
	for w.stormy = true; time.Since(w.start) < w.storm; {
		w.sleep(between(dice, 0, time.Second))
		w.broker.produce(dice)
		w.sleep(between(dice, 0, time.Second))
		for _, f := range timed {
			if w.strikes(f.event, dice, "storm") {
				f.inject(w, w.dice(string(f.event)))
			}
		}
	}
	w.stormy = false
	w.lasting(0)
}
