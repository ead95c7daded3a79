package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	plainWindow       = "non_replicated_deduplication_window"
	replicatedWindow  = "replicated_deduplication_window"
	replicatedSeconds = "replicated_deduplication_window_seconds"
)

// store is a table that keeps rows of an insert, on one node.
type store struct {
	*table
	label       string // the same on every node, which an inner table's name need not be
	replica     replica
	windowParts int
	windowTime  time.Duration
}

// isMergeTree leaves out SharedMergeTree, whose copies system.replicas does not count.
func (s store) isMergeTree() bool {
	return strings.HasSuffix(s.engine, "MergeTree") && !strings.HasPrefix(s.engine, "Shared")
}

func (s store) isReplicated() bool {
	return s.isMergeTree() && strings.HasPrefix(s.engine, "Replicated")
}

// isDurable holds for the engines known to write before they acknowledge.
func (s store) isDurable() bool {
	return s.isMergeTree() || slices.Contains([]string{"Log", "TinyLog", "StripeLog", "EmbeddedRocksDB"}, s.engine)
}

func (s *store) readWindow(defaults map[string]string) error {
	if !s.isMergeTree() {
		return nil
	}
	own, err := parseSettings(s.engineFull)
	if err != nil {
		return err
	}
	setting := func(name string) (int, error) { return number(cmp.Or(own[name], defaults[name])) }
	if !s.isReplicated() {
		s.windowParts, err = setting(plainWindow)
		return err
	}
	if s.windowParts, err = setting(replicatedWindow); err != nil {
		return err
	}
	seconds, err := setting(replicatedSeconds)
	s.windowTime = time.Duration(seconds) * time.Second
	return err
}

// check refuses a store on which an acknowledgement or a retry would not be safe.
func (s store) check(node string, atLeastOnce bool) error {
	const otherwise = ", or accept doubled rows with delivery: at_least_once"
	cannotDeduplicate := func(setting, value string) error {
		return refuse("%s on %s cannot deduplicate a retried insert: run ALTER TABLE %s MODIFY SETTING %s = %s on every node"+otherwise,
			s.label, node, s.name.SQL(), setting, value)
	}
	switch {
	case strings.HasPrefix(s.engine, "Shared"):
		return refuse("%s on %s has the engine %s: chute does not support ClickHouse Cloud, whose tables have no shards to place rows on "+
			"and no replicas that it could ask", s.label, node, s.engine)
	case !s.isDurable():
		return refuse("%s on %s has the engine %s, so chute cannot know that acknowledged rows are on disk: write to a MergeTree table",
			s.label, node, s.engine)
	case atLeastOnce:
		return nil
	case !s.isMergeTree():
		return refuse("%s on %s has the engine %s, which cannot deduplicate a retried insert: write to a MergeTree table"+otherwise,
			s.label, node, s.engine)
	case !s.isReplicated() && s.windowParts == 0:
		return cannotDeduplicate(plainWindow, "10000")
	case s.isReplicated() && s.windowParts == 0:
		return cannotDeduplicate(replicatedWindow, "10000")
	case s.isReplicated() && s.windowTime == 0:
		return cannotDeduplicate(replicatedSeconds, "3600")
	default:
		return nil
	}
}

// isReplicaOf reports whether s and other may be replicas of one table. Paths
// and names repeat among Keepers, so each must also be among the other's peers.
// One direction is enough, as a replica may have been added between two reads.
func (s store) isReplicaOf(other store) bool {
	a, b := s.replica, other.replica
	if a.path != b.path || a.name == b.name {
		return false
	}
	return len(a.peers) == 0 || len(b.peers) == 0 || slices.Contains(a.peers, b.name) || slices.Contains(b.peers, a.name)
}
