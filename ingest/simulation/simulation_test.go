package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"
)

var (
	onlySeed  = flag.Uint64("seed", 0, "run this seed alone, and print its history")
	firstSeed = flag.Uint64("first", 1, "the first seed to run")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run; by default 500, or 10,000 with CHUTE_FULL_SIZE")
	harmOnly  = flag.String("harm", "", "fail only for these verdicts, such as lost|doubled")
)

const (
	quickSeeds, fullSeeds = 500, 10_000
	// patience is how long the pipelines get to finish once the last fault has ended.
	patience = 3 * time.Minute
)

func TestMain(m *testing.M) {
	// One thread is quicker here, and leaves the scheduler less to decide.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(1000) // the heap is tiny
	m.Run()
}

func fullSize() bool { return os.Getenv("CHUTE_FULL_SIZE") != "" }

// simulate runs one seed to its end.
func simulate(t *testing.T, seed uint64, traced bool) (w *world) {
	synctest.Test(t, func(t *testing.T) {
		cryptotest.SetGlobalRandom(t, seed) // for batch ids
		w = &world{scenario: newScenario(seed), start: time.Now(), events: map[event]int{}}
		if traced {
			w.history = &history{start: w.start}
		}
		w.mu.Lock()
		w.run()
		w.mu.Unlock()
		w.tasks.Wait()
		w.auditTables()
		w.auditDrain()
	})
	return w
}

func (w *world) run() {
	w.broker = newBroker(w)
	for _, kind := range w.shardKinds {
		w.addShard(kind)
	}
	w.newLayout(w.dice("layout"))
	for range w.instances {
		w.addInstance()
	}
	w.rage()

	// What wakes last must find the pipelines at work, with the most to spoil.
	for time.Now().Before(w.faultsEnd) {
		w.sleep(time.Until(w.faultsEnd) + time.Second)
	}
	dice := w.dice("calm")
	w.broker.produce(dice)
	for _, p := range w.broker.partitions {
		w.broker.append(p, row, dice) // rejected rows wait until some row has passed
	}
	w.broker.appended.raise()
	for (w.broker.unfinished() != "" || !w.broker.group.isAtRest()) && time.Since(w.faultsEnd) < patience {
		w.sleep(time.Second)
	}
	if behind := w.broker.unfinished(); behind != "" {
		var waiting []string
		for _, p := range w.slots {
			waiting = append(waiting, p.pipeline.Status().Waiting...)
		}
		w.report(stuck, "%s; waiting for %q", behind, waiting)
	}

	// All instances stop at about the same time, in the middle of their work.
	w.closing = true
	dice = w.dice("closing")
	for _, p := range w.slots {
		w.sleep(between(dice, 0, time.Millisecond))
		w.broker.produce(dice)
		w.sleep(between(dice, 0, time.Second))
		p.drain()
	}
}

func (w *world) failure() string {
	var text strings.Builder
	for _, f := range w.findings {
		if *harmOnly == "" || slices.Contains(strings.Split(*harmOnly, "|"), string(f.verdict)) {
			fmt.Fprintf(&text, "\n%s: %s", f.verdict, f.detail)
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("seed %d: %v%s\nto see its history: go test ./ingest/simulation -run EveryRecord -v -seed %[1]d", w.seed, w.scenario, &text)
}

func TestEveryRecordIsStoredOnce(t *testing.T) {
	first, count := *firstSeed, *seedCount
	switch {
	case *onlySeed != 0:
		first, count = *onlySeed, 1
	case count != 0:
	case fullSize():
		count = fullSeeds
	default:
		count = quickSeeds
	}
	events, records := map[event]int{}, 0
	for seed := first; seed < first+count; seed++ {
		w := simulate(t, seed, *onlySeed != 0)
		if w.history != nil {
			fmt.Println(w.history)
		}
		if failure := w.failure(); failure != "" {
			t.Fatal(failure)
		}
		records += len(w.broker.records)
		for e, n := range w.events {
			events[e] += n
		}
	}

	t.Logf("%d seeds, %d records", count, records)
	expected := consequences()
	for _, f := range faults() {
		expected = append(expected, f.event)
	}
	for _, e := range slices.Sorted(slices.Values(expected)) {
		t.Logf("%8d times %s", events[e], e)
		if events[e] == 0 && count >= quickSeeds {
			t.Errorf("no seed led to this: %s", e)
		}
	}
}

func TestASeedRepeatsItsHistory(t *testing.T) {
	count, same := cmp.Or(*seedCount, 20), uint64(0)
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		once, again := strings.Split(simulate(t, seed, true).history.String(), "\n"), strings.Split(simulate(t, seed, true).history.String(), "\n")
		if slices.Equal(once, again) {
			same++
			continue
		}
		i := 0
		for i < min(len(once), len(again))-1 && once[i] == again[i] {
			i++
		}
		t.Logf("seed %d parts at line %d:\n%s\n%s", seed, i+1, once[i], again[i])
	}
	t.Logf("%d of %d seeds repeated their history", same, count)
	// Goroutines that one event wakes together run in an order that no seed fixes.
	if same < count*9/10 {
		t.Error("too few for a printed seed to be of use")
	}
}
