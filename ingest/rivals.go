package ingest

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
)

const (
	labelPrefix = "chute"
	labelMarks  = 8
	// rivalMargin is added to the session timeout, within which a dead member leaves the group.
	rivalMargin = 5 * time.Second
)

// label tells the group's other members which table this one writes to. It
// holds the smallest hashes of the table's witnesses, so two instances that
// reached mostly the same nodes share a mark, and two clusters share none.
type label []string

func newLabel(witnesses []string) label {
	marks := make(label, len(witnesses))
	for i, witness := range witnesses {
		marks[i] = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(witness)))
	}
	slices.Sort(marks)
	return marks[:min(len(marks), labelMarks)]
}

func parseLabel(text string) label {
	if parts := strings.Split(text, "-"); parts[0] == labelPrefix {
		return parts[1:]
	}
	return nil
}

func (l label) String() string { return labelPrefix + "-" + strings.Join(l, "-") }

func (l label) overlaps(other label) bool {
	return slices.ContainsFunc(l, func(mark string) bool { return slices.Contains(other, mark) })
}

// label also names the table as it was at start: after a table is replaced,
// the instances notice one by one.
func (p *Pipeline) label() label {
	p.mu.Lock()
	defer p.mu.Unlock()
	marks := slices.Concat(p.firstLabel, newLabel(p.wanted.Witnesses))
	slices.Sort(marks)
	return slices.Compact(marks)
}

// checkRivals fails while the group has a member that writes elsewhere, as each
// would get only part of the records. It stops the pipeline once that member
// has outlived a dead one's session.
func (p *Pipeline) checkRivals(ctx context.Context, own label) error {
	members, err := p.options.Broker.Members(ctx)
	if err != nil {
		return err
	}
	for _, member := range members {
		if own.overlaps(parseLabel(member.Label)) {
			continue
		}
		if p.rivalsSince.IsZero() {
			p.rivalsSince = time.Now()
		}
		err := fmt.Errorf("group %s has a member (client %q at %s) that writes to another table or cluster, and each would get only part of the records: set another `group` for one of them",
			p.options.Group, member.Label, member.Host)
		if time.Since(p.rivalsSince) > p.options.SessionTimeout+rivalMargin {
			return stopError{err}
		}
		return err
	}
	p.rivalsSince = time.Time{}
	return nil
}
