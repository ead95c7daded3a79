package kafka

import (
	"fmt"
	"time"
)

// stall is a partition's failures in a row. It is never changed.
type stall struct {
	Partition
	// broker and cause are those of the last failure.
	broker int32
	cause  error
	since  time.Time
	// lasted ends at the last failure, since a reader that is not polled makes no attempts.
	lasted time.Duration
}

// fail makes the cursor wait for the next look-up.
func (r *reader) fail(c *cursor, cause error) {
	since := time.Now()
	if c.isFollower {
		r.followerFailed, c.isFollower = since, false
	}
	if c.stall != nil {
		since = c.stall.since
	}
	c.stall, c.broker = &stall{c.Partition, c.broker, cause, since, time.Since(since)}, noBroker
}

func (r *reader) publishStall() {
	var longest *stall
	for _, c := range r.cursors {
		if c.stall != nil && (longest == nil || c.stall.since.Before(longest.since)) {
			longest = c.stall
		}
	}
	r.longestStall.Store(longest)
}

func (r *reader) Stalled(least time.Duration) error {
	switch s := r.longestStall.Load(); {
	case s == nil || s.lasted < least:
		return nil
	case s.broker == noBroker:
		return fmt.Errorf("read %s: %w", s.Partition, s.cause)
	default:
		return fmt.Errorf("read %s from broker %d: %w", s.Partition, s.broker, s.cause)
	}
}
