// Package chaos keeps chute under load on real servers while it kills, freezes
// and cuts off every part, and then accounts for each record.
package chaos

import (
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
)

// Options size a run.
type Options struct {
	Shards, Replicas, Instances int
	Faults                      int
	// Rate is in records a second.
	Rate int
	// Seed fixes which faults come, and for how long. Their timing against the work is left to chance.
	Seed uint64
}

// Run prints its findings to out, and fails unless they are clean.
func Run(ctx context.Context, o Options, out, progress io.Writer) error {
	fmt.Fprintf(progress, "Starting %d shards by %d replicas, a ZooKeeper a shard, Apache Kafka and %d instances (seed %d)\n", o.Shards, o.Replicas, o.Instances, o.Seed)
	r := &rig{Options: o}
	defer r.close()
	if err := r.start(ctx); err != nil {
		return err
	}
	started := time.Now()
	loading, stopLoad := context.WithCancel(ctx)
	var load sync.WaitGroup
	var loadErr error
	load.Go(func() { loadErr = r.produce(ctx, loading.Done()) })
	injected, err := r.harm(ctx, progress)
	if err != nil {
		r.close() // or the producer might wait for a dead broker
	}
	stopLoad()
	load.Wait()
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

// harm injects the faults, up to three at once on different victims. It waits
// for a commit between two rounds: a fault that meets a stalled pipeline tests little.
func (r *rig) harm(ctx context.Context, progress io.Writer) (injected map[string]int, err error) {
	random := rand.New(rand.NewPCG(r.Seed, 0))
	victims := r.victims()
	bar := progressbar.NewOptions(r.Faults, progressbar.OptionSetWriter(progress), progressbar.OptionSetDescription("Faults"), progressbar.OptionShowCount())
	defer fmt.Fprint(progress, "\n\n")
	injected = map[string]int{}
	var last []string
	for left := r.Faults; ; {
		if err := r.awaitCommit(ctx); err != nil {
			return nil, fmt.Errorf("no progress after %q: %w", last, err)
		}
		if left == 0 {
			return injected, nil
		}
		round := random.Perm(len(victims))[:min(1+random.IntN(3), left)]
		errs := make([]error, len(round))
		var faults sync.WaitGroup
		last = nil
		for i, at := range round {
			v := victims[at]
			f := v.faults[random.IntN(len(v.faults))]
			delay, length := randomUpTo(random, time.Second), randomUpTo(random, 2*time.Second)
			if random.IntN(5) == 0 {
				length += sessionTimeout // long enough to be expelled, by Kafka and by ZooKeeper
			}
			injected[f.name+" "+v.kind]++
			last = append(last, f.name+" "+v.name)
			faults.Go(func() { errs[i] = f.apply(ctx, delay, length) })
		}
		faults.Wait()
		if err := errors.Join(errs...); err != nil {
			return nil, err
		}
		left -= len(round)
		_ = bar.Add(len(round)) // fails only past its end
	}
}

func randomUpTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}
