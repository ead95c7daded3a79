package batcher

import (
	"sync"
	"sync/atomic"
)

// share runs the tasks from 0 up to n on at most so many goroutines, its own among them.
func share(n, workers int, do func(worker, task int)) {
	var next atomic.Int32
	work := func(worker int) {
		for task := int(next.Add(1)) - 1; task < n; task = int(next.Add(1)) - 1 {
			do(worker, task)
		}
	}
	var helpers sync.WaitGroup
	for worker := 1; worker < min(workers, n); worker++ {
		helpers.Go(func() { work(worker) })
	}
	work(0)
	helpers.Wait()
}
