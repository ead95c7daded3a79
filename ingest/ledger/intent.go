package ledger

import (
	"crypto/rand"
	"encoding/hex"
	"time"
)

// ID names a batch, and is the stem of its deduplication token.
type ID [16]byte

// NewID draws an id.
func NewID() ID {
	var id ID
	_, _ = rand.Read(id[:]) // never fails
	return id
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Metadata is one partition's state.
type Metadata struct {
	// TopicID tells a recreated topic from the one that the offset belongs to.
	TopicID [16]byte
	// LatestBelow is the number of partitions that the topic had when the group
	// began elsewhere than at its start, or 0. Partitions added since begin at their start.
	LatestBelow int32
	// Done lists batches that this partition has settled and another may still carry.
	Done []ID
	// Open is nil when nothing is being written.
	Open *Intent
}

// Intent is one partition's share of a batch that may have been partly written.
type Intent struct {
	Batch Batch
	Range Range
}

// Batch is what every partition of a batch stores alike, but for the
// acknowledgements, which each owner records at its own pace.
type Batch struct {
	ID ID
	// Time is the value of now() for the batch's rows, in whole milliseconds.
	Time time.Time
	// Fingerprint covers everything else that decides where a row goes.
	Fingerprint uint64
	Shards      []Shard
	// LettersPending is true until the dead letters are known to be stored.
	LettersPending bool
}

// Shard is a batch's record of one shard.
type Shard struct {
	Weight uint32
	// Pending is true until the shard is known to have acknowledged its block.
	Pending bool
	// Quorum is the mode of the shard's token, which it keeps for life.
	Quorum bool
}

// Range is a partition's offset range.
type Range struct {
	// Start is the committed offset, unless an operator has moved that since.
	// End is the first offset after the range.
	Start, End int64
	// LeaderEpoch is that of the range's last record, or -1.
	LeaderEpoch int32
	Refused     Offsets
}
