package start

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/chute-ingest/chute/internal/retry"
)

const (
	labelPrefix = "chute"
	labelHashes = 8
	// sessionMargin is added to the session timeout, within which a dead member leaves the group.
	sessionMargin = 5 * time.Second
)

// Label tells the group's other members which table this one writes to. It
// holds the smallest hashes of the table's ids, so two instances that
// reached mostly the same nodes share a hash, and two clusters share none.
type Label []string

// NewLabel takes the ids of a table on the nodes that were reached.
func NewLabel(tableIDs []string) Label {
	hashes := make(Label, len(tableIDs))
	for i, id := range tableIDs {
		hashes[i] = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(id)))
	}
	slices.Sort(hashes)
	return hashes[:min(len(hashes), labelHashes)]
}

func parseLabel(text string) Label {
	if parts := strings.Split(text, "-"); parts[0] == labelPrefix {
		return parts[1:]
	}
	return nil
}

func (l Label) String() string { return labelPrefix + "-" + strings.Join(l, "-") }

// With returns the hashes of both.
func (l Label) With(other Label) Label {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(l, other))))
}

// Overlaps reports whether two labels are of one table.
func (l Label) Overlaps(other Label) bool {
	return slices.ContainsFunc(l, func(hash string) bool { return slices.Contains(other, hash) })
}

// CheckMembers fails while the group has a member that writes elsewhere, as each
// would get only part of the records. It stops the pipeline once that member
// has outlived a dead one's session.
func (s *Starter) CheckMembers(ctx context.Context, own Label) error {
	members, err := s.options.Broker.Members(ctx)
	if err != nil {
		return err
	}
	for _, member := range members {
		if own.Overlaps(parseLabel(member.Label)) {
			continue
		}
		if s.strangerSince.IsZero() {
			s.strangerSince = time.Now()
		}
		err := fmt.Errorf("group %s has a member (client %q at %s) that writes to another table or cluster, and each would get only part of the records: set another `group` for one of them",
			s.options.Group, member.Label, member.Host)
		if time.Since(s.strangerSince) > s.options.SessionTimeout+sessionMargin {
			return retry.Final(err)
		}
		return err
	}
	s.strangerSince = time.Time{}
	return nil
}
