// Package chaos keeps chute under load on real servers while it kills, freezes
// and cuts off every part, and then accounts for each record.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/internal/retry"
)

// Options size a run.
type Options struct {
	Shards, Replicas, Instances, Brokers int
	// ClickHouse and Kafka are versions. Empty ones leave the choice to the test cluster.
	ClickHouse, Kafka string
	Faults            int
	// Only is some of FaultNames, each once; by default all.
	Only []string
	// Rate is in records a second.
	Rate int
	// Seed fixes which faults come, and for how long. Their timing against the work is left to chance.
	Seed uint64
}

// Run prints its findings to out, and fails unless they are clean.
func Run(ctx context.Context, o Options, out, progress io.Writer) error {
	o.ClickHouse, o.Kafka = cmp.Or(o.ClickHouse, testcluster.DefaultVersion()), cmp.Or(o.Kafka, testcluster.DefaultKafkaVersion())
	if len(o.Only) == 0 {
		o.Only = o.FaultNames()
	}
	fmt.Fprintf(progress, "Starting %d shards by %d replicas of ClickHouse %s, a ZooKeeper a shard, %d brokers of Kafka %s and %d instances (seed %d)\n",
		o.Shards, o.Replicas, o.ClickHouse, o.Brokers, o.Kafka, o.Instances, o.Seed)
	r := &rig{Options: o, load: load{acknowledged: map[origin]int{}}}
	defer r.close()
	if err := r.start(ctx); err != nil {
		return err
	}
	started := time.Now()
	loading, stopLoad := context.WithCancel(ctx)
	var producer sync.WaitGroup
	var loadErr error
	producer.Go(func() { loadErr = r.load.produce(ctx, r.cluster.Broker, o.Rate, loading.Done()) })
	injected, err := r.harm(ctx, progress)
	if err != nil {
		r.close() // or the producer might wait for a dead broker
	}
	stopLoad()
	producer.Wait()
	if err != nil {
		return err
	}
	if err := errors.Join(loadErr, r.finish(ctx)); err != nil {
		return err
	}

	for _, name := range slices.Sorted(maps.Keys(injected)) {
		fmt.Fprintf(out, "%5d  %s\n", injected[name], name)
	}
	replays := 0
	for _, instance := range r.instances {
		replays += strings.Count(instance.Log(), "replaying an open batch")
	}
	fmt.Fprintf(out, "%5d  faults in %s, which caused %d replays\n\n", o.Faults, time.Since(started).Round(time.Second), replays)
	return r.audit(ctx, out)
}

// harm injects the faults. It waits for a commit between two rounds: a fault
// that meets a stalled pipeline tests little.
func (r *rig) harm(ctx context.Context, progress io.Writer) (injected map[string]int, err error) {
	bar := progressbar.NewOptions(r.Faults, progressbar.OptionSetWriter(progress), progressbar.OptionSetDescription("Faults"), progressbar.OptionShowCount())
	defer fmt.Fprint(progress, "\n\n")
	if err := r.await(ctx, r.commitsMoved()); err != nil {
		return nil, fmt.Errorf("no progress before any fault: %w", err)
	}
	injected = map[string]int{}
	for _, round := range schedule(rand.New(rand.NewPCG(r.Seed, 0)), r.victims(), r.Only, r.Faults) {
		errs := make([]error, len(round))
		var faults sync.WaitGroup
		var names []string
		for i, s := range round {
			injected[s.fault.verb+" "+s.victim.kind]++
			names = append(names, s.fault.verb+" "+s.victim.name)
			faults.Go(func() {
				if errs[i] = retry.Sleep(ctx, s.delay); errs[i] == nil {
					errs[i] = s.fault.apply(ctx, s.length)
				}
			})
		}
		faults.Wait()
		if err := errors.Join(errs...); err != nil {
			return nil, fmt.Errorf("%q: %w", names, err)
		}
		if err := r.await(ctx, r.commitsMoved()); err != nil {
			return nil, fmt.Errorf("no progress after %q: %w", names, err)
		}
		_ = bar.Add(len(round)) // fails only past its end
	}
	return injected, nil
}
