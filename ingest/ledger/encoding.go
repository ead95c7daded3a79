package ledger

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

const (
	magic   = "chute:"
	version = "1"
	// maxText is the brokers' default offset.metadata.max.bytes.
	maxText   = 4096
	maxShards = math.MaxUint16
)

// Encode returns the text to commit with the offset.
func (m *Metadata) Encode() (string, error) {
	b := append([]byte(nil), m.TopicID[:]...)
	b = binary.AppendUvarint(b, uint64(m.LatestBelow))
	b = binary.AppendUvarint(b, uint64(len(m.Done)))
	for _, id := range m.Done {
		b = append(b, id[:]...)
	}
	if m.Open != nil {
		b = m.Open.Range.appendTo(m.Open.Batch.appendTo(b))
	}
	text := magic + version + ":" + base64.RawURLEncoding.EncodeToString(b)
	if len(text) > maxText {
		return "", fmt.Errorf("the intent takes %d bytes, and a broker stores %d", len(text), maxText)
	}
	return text, nil
}

func (batch *Batch) appendTo(b []byte) []byte {
	b = append(b, batch.ID[:]...)
	b = binary.AppendUvarint(b, uint64(batch.Time.UnixMilli()))
	b = binary.BigEndian.AppendUint64(b, batch.Fingerprint)
	b = binary.AppendUvarint(b, bit(batch.LettersPending))
	b = binary.AppendUvarint(b, uint64(len(batch.Shards)))
	for _, shard := range batch.Shards {
		b = binary.AppendUvarint(b, uint64(shard.Weight)<<2|bit(shard.Quorum)<<1|bit(shard.Pending))
	}
	return b
}

func (r *Range) appendTo(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(r.Start))
	b = binary.AppendUvarint(b, uint64(r.End))
	b = binary.AppendUvarint(b, uint64(int64(r.LeaderEpoch)+1))
	b = binary.AppendUvarint(b, uint64(len(r.Refused.runs)))
	var previousEnd int64
	for _, run := range r.Refused.runs {
		b = binary.AppendUvarint(b, uint64(run.start-previousEnd))
		b = binary.AppendUvarint(b, uint64(run.end-run.start))
		previousEnd = run.end
	}
	return b
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// Decode reads committed metadata. It returns nil for text that chute did not
// write, and an error for text that it wrote and this release cannot read.
func Decode(text string) (*Metadata, error) {
	rest, ours := strings.CutPrefix(text, magic)
	if !ours {
		return nil, nil // another tool's metadata is no fault
	}
	found, payload, _ := strings.Cut(rest, ":")
	if found != version {
		return nil, fmt.Errorf("the metadata has format version %.8q and this chute reads version %s: run the release that wrote it, or a later one", found, version)
	}
	b, err := base64.RawURLEncoding.DecodeString(payload)
	r := reader{rest: b, damaged: err != nil}
	m := &Metadata{TopicID: [16]byte(r.bytes(16)), LatestBelow: int32(r.number(math.MaxInt32))}
	for range r.count(maxText) {
		m.Done = append(m.Done, ID(r.bytes(16)))
	}
	if len(r.rest) > 0 {
		m.Open = &Intent{Batch: r.batch(), Range: r.offsetRange()}
	}
	if r.damaged || len(r.rest) > 0 {
		return nil, errors.New("the metadata is damaged: reset the partition's offset to clear it")
	}
	return m, nil
}

// reader returns zeros once its input has proved damaged.
type reader struct {
	rest    []byte
	damaged bool
}

func (r *reader) batch() Batch {
	batch := Batch{
		ID:             ID(r.bytes(16)),
		Time:           time.UnixMilli(r.number(math.MaxInt64)),
		Fingerprint:    binary.BigEndian.Uint64(r.bytes(8)),
		LettersPending: r.number(1) == 1,
	}
	for range r.count(maxShards) {
		n := r.number(math.MaxUint32<<2 | 3)
		batch.Shards = append(batch.Shards, Shard{Weight: uint32(n >> 2), Quorum: n&2 != 0, Pending: n&1 != 0})
	}
	return batch
}

func (r *reader) offsetRange() Range {
	decoded := Range{Start: r.number(math.MaxInt64), End: r.number(math.MaxInt64), LeaderEpoch: int32(r.number(math.MaxInt32+1) - 1)}
	var previousEnd int64
	for range r.count(maxText) {
		start := previousEnd + r.number(decoded.End-previousEnd)
		next := run{start, start + r.number(decoded.End-start)}
		decoded.Refused.runs = append(decoded.Refused.runs, next)
		decoded.Refused.size += next.size(previousEnd)
		previousEnd = next.end
	}
	return decoded
}

func (r *reader) bytes(n int) []byte {
	if len(r.rest) < n {
		r.damaged = true
		return make([]byte, n)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number(most int64) int64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > uint64(most) {
		r.damaged = true
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

// count reads the length of a list, whose items take at least a byte each.
func (r *reader) count(most int) int64 { return r.number(int64(min(most, len(r.rest)))) }
