package daemon

import (
	"context"
	"time"

	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/retry"
)

const (
	followInterval = 15 * time.Second
	// A pipeline that waits may be waiting for just such a change.
	followIntervalWhileWaiting = 2 * time.Second
)

// follow keeps the pipeline in step with its tables and their replicas. It passes
// on the topics that the pipeline should read.
func (r *runner) follow(ctx context.Context, broker *kafka.Client, matched func(topics []string)) {
	for last := time.Now(); retry.Sleep(ctx, followIntervalWhileWaiting) == nil; {
		if time.Since(last) < followInterval && r.status().State != Waiting {
			continue
		}
		r.mu.Lock()
		current := r.resolved
		r.mu.Unlock()
		if now, err := current.WithTopicsOf(ctx, broker); err == nil {
			matched(now.Own.Topics)
		}
		r.refresh(ctx, current)
		last = time.Now()
	}
}

func (r *runner) refresh(ctx context.Context, current *setup.Resolved) {
	next, notice, err := current.Refresh(ctx)
	if err != nil {
		return // an outage, which the pipeline reports if it matters
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resolved != current { // a reload came first
		return
	}
	if notice != "" && notice != r.notice {
		r.log.Warn(notice)
	}
	r.notice = notice
	r.adopt(next)
}
