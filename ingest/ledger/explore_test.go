package ledger

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
)

// The model has two members, two partitions and two shards. Every record has a row on each shard.
const (
	members, partitions, shards = 2, 2, 2
	records                     = 2 // of a partition, at most
)

func partitionAt(number int) kafka.Partition {
	return kafka.Partition{Topic: "t", Number: int32(number)}
}

// world is one state. A step works on a clone.
type world struct {
	offsets map[kafka.Partition]kafka.Committed
	owners  [partitions]int
	// terms has nil for a member that must recover before it does anything else.
	terms  [members]*modelTerm
	rows   [shards][partitions][records]int
	tokens [shards][]ID
	// faults is how many more crashes, rebalances and partial commits may come.
	faults int

	previous *world
	step     string
}

type modelTerm struct {
	ledger *Ledger
	// open are the batches to write, the first of them now.
	open []*Manifest
	// revoked is set once the broker would refuse the member's commits. It may go on sending.
	revoked bool
}

func (w *world) after(step string) *world {
	next := *w
	next.offsets, next.previous, next.step = maps.Clone(w.offsets), w, step
	for i, t := range w.terms {
		if t != nil {
			next.terms[i] = t.clone()
		}
	}
	return &next
}

func (t *modelTerm) clone() *modelTerm {
	own := &modelTerm{ledger: &Ledger{entries: map[kafka.Partition]*Entry{}}, revoked: t.revoked}
	for p, e := range t.ledger.entries {
		entry := *e
		entry.Done = slices.Clone(e.Done)
		own.ledger.entries[p] = &entry
	}
	for _, m := range t.open {
		manifest := *m
		manifest.Shards = slices.Clone(m.Shards)
		own.open = append(own.open, &manifest)
	}
	return own
}

// key leaves out the ledgers' positions and intents, which are the stored ones while they count.
func (w *world) key() string {
	key := fmt.Append(nil, w.owners, w.rows, w.tokens, w.faults)
	for p := range partitions {
		stored := w.offsets[partitionAt(p)]
		key = fmt.Append(key, stored.Offset, stored.Metadata)
	}
	for _, t := range w.terms {
		if key = append(key, '|'); t == nil {
			continue
		}
		key = fmt.Append(key, t.revoked)
		for p := range partitions {
			if e := t.ledger.entries[partitionAt(p)]; e != nil && !t.revoked {
				key = fmt.Append(key, p, e.Done)
			}
		}
		for _, m := range t.open {
			key = fmt.Append(key, m.ID[:4], m.Shards, m.DescribeRanges())
		}
	}
	return string(key)
}

func (w *world) history() string {
	if w.previous == nil {
		return ""
	}
	return w.previous.history() + "\n" + w.step
}

// explorer visits every state that the steps can reach.
type explorer struct {
	*testing.T
	ends  [partitions]int64
	seen  map[string]bool
	queue []*world
	// moves counts the steps that are no fault.
	moves int
}

func (x *explorer) must(err error, w *world) {
	if err != nil {
		x.Fatalf("%v, after:%s", err, w.history())
	}
}

func (x *explorer) reach(w *world) {
	x.forgetTokens(w)
	x.must(w.harm(), w)
	if key := w.key(); !x.seen[key] {
		x.seen[key], x.queue = true, append(x.queue, w)
	}
}

func (w *world) harm() error {
	for shard := range shards {
		for p := range partitions {
			for offset, copies := range w.rows[shard][p] {
				if copies > 1 {
					return errors.New("a row is doubled")
				}
				if copies == 0 && int64(offset) < w.offsets[partitionAt(p)].Offset {
					return errors.New("a row is lost")
				}
			}
		}
	}
	return nil
}

// forgetTokens does so at the earliest that the guarantee allows: when any offset shows the block as written.
func (x *explorer) forgetTokens(w *world) {
	for shard := range shards {
		w.tokens[shard] = slices.DeleteFunc(slices.Clone(w.tokens[shard]), func(id ID) bool {
			for _, committed := range w.offsets {
				stored, err := Decode(committed.Metadata)
				x.must(err, w)
				if stored != nil && (slices.Contains(stored.Done, id) || stored.Open != nil && stored.Open.Batch.ID == id && !stored.Open.Batch.Shards[shard].Pending) {
					return true
				}
			}
			return false
		})
	}
}

// commit stores the member's changes: all of them or, as a fault that ends its term, those of one partition.
func (x *explorer) commit(w *world, member int) {
	t := w.terms[member]
	changes, err := t.ledger.Changes()
	x.must(err, w)
	x.moves++
	if t.revoked {
		w.terms[member] = nil
		x.reach(w)
		return
	}
	for p := range changes {
		if len(changes) > 1 && w.faults > 0 {
			partial := w.after("but only " + p.String() + " is stored")
			partial.offsets[p], partial.terms[member], partial.faults = changes[p], nil, w.faults-1
			x.reach(partial)
		}
	}
	maps.Copy(w.offsets, changes)
	t.ledger.Stored()
	x.reach(w)
}

func (x *explorer) recover(w *world, member int) {
	w = w.after(fmt.Sprint(member, " recovers"))
	group, err := ReadGroup(w.offsets)
	x.must(err, w)
	var leased []kafka.Partition
	for p, owner := range w.owners {
		if owner == member {
			leased = append(leased, partitionAt(p))
		}
	}
	t := &modelTerm{}
	t.ledger, t.open = Recover(group, leased)
	w.terms[member] = t
	x.commit(w, member)
}

// seal records each batch that the member could make next, together with any change that it has.
func (x *explorer) seal(before *world, member int) {
	for sizes := 1; sizes < (records+1)*(records+1); sizes++ {
		w := before.after("")
		t, possible := w.terms[member], true
		m := &Manifest{Extents: map[kafka.Partition]*Extent{}}
		m.Time, m.Shards = time.UnixMilli(1), slices.Repeat([]Shard{{Weight: 1, Pending: true}}, shards)
		// Two attempts at the same records have a fault between them, so this is as unique as a random id.
		m.ID = ID{byte(sizes), byte(w.faults)}
		for p, size := range [partitions]int{sizes % (records + 1), sizes / (records + 1)} {
			if from, owned := t.ledger.Positions()[partitionAt(p)]; size > 0 {
				m.ID[2+p] = byte(from.Offset)
				m.Extents[partitionAt(p)] = &Extent{Range: Range{Start: from.Offset, End: from.Offset + int64(size)}}
				possible = possible && owned && from.Offset+int64(size) <= x.ends[p]
			}
		}
		if possible {
			w.step, t.open = fmt.Sprint(member, " records ", m.DescribeRanges()), []*Manifest{m}
			t.ledger.Record(m)
			x.commit(w, member)
		}
	}
}

func (x *explorer) send(w *world, member, shard int) {
	w = w.after(fmt.Sprint(member, " sends to shard ", shard))
	m := w.terms[member].open[0]
	acknowledged, open := m.StillOpen(w.offsets)
	if m.Shards[shard].Pending = false; !open {
		w.terms[member] = nil
	} else if !acknowledged[shard] && !slices.Contains(w.tokens[shard], m.ID) {
		w.tokens[shard] = append(slices.Clone(w.tokens[shard]), m.ID)
		for p, extent := range m.Extents {
			for offset := extent.Start; offset < extent.End; offset++ {
				w.rows[shard][p.Number][offset]++
			}
		}
	}
	x.moves++
	x.reach(w)
}

func (x *explorer) write(w *world, member int) {
	pending := 0
	for shard, state := range w.terms[member].open[0].Shards {
		if state.Pending {
			pending++
			x.send(w, member, shard)
		}
	}
	switch pending {
	case shards:
	case 0:
		w = w.after(fmt.Sprint(member, " settles"))
		t := w.terms[member]
		t.ledger.Settle(t.open[0])
		if t.open = t.open[1:]; len(t.open) == 0 {
			x.seal(w, member)
		}
		x.commit(w, member)
	default:
		w = w.after(fmt.Sprint(member, " records an acknowledgement"))
		t := w.terms[member]
		t.ledger.Record(t.open[0])
		x.commit(w, member)
	}
}

func (x *explorer) strike(w *world) {
	for member, t := range w.terms {
		if t != nil {
			crashed := w.after(fmt.Sprint(member, " crashes"))
			crashed.terms[member], crashed.faults = nil, w.faults-1
			x.reach(crashed)
		}
	}
	for _, owners := range [][partitions]int{{0, 0}, {0, 1}, {1, 0}, {1, 1}} {
		if owners == w.owners {
			continue
		}
		moved := w.after(fmt.Sprint("the owners become ", owners))
		moved.owners, moved.faults = owners, w.faults-1
		for member, t := range moved.terms {
			if t != nil && len(t.open) == 0 {
				moved.terms[member] = nil
			} else if t != nil {
				t.revoked = true
			}
		}
		x.reach(moved)
	}
}

func TestEveryInterleavingStoresEachRowOnce(t *testing.T) {
	more := 0
	if os.Getenv("CHUTE_FULL_SIZE") != "" {
		more = 1
	}
	explore(t, [partitions]int64{1, 1}, 2+more)
	explore(t, [partitions]int64{2, 1}, 1+more)
}

func explore(t *testing.T, ends [partitions]int64, faults int) {
	x := &explorer{T: t, ends: ends, seen: map[string]bool{}}
	start := map[kafka.Partition]kafka.Committed{partitionAt(0): {}, partitionAt(1): {}}
	x.reach(&world{offsets: start, faults: faults})
	x.reach(&world{offsets: start, faults: faults, owners: [partitions]int{0, 1}})
	finished := 0
	for ; len(x.queue) > 0; x.queue = x.queue[1:] {
		w := x.queue[0]
		x.moves = 0
		for member, term := range w.terms {
			switch {
			case term == nil:
				x.recover(w, member)
			case len(term.open) > 0:
				x.write(w, member)
			default:
				x.seal(w, member)
			}
		}
		if x.moves == 0 {
			if finished++; w.offsets[partitionAt(0)].Offset+w.offsets[partitionAt(1)].Offset != ends[0]+ends[1] {
				x.must(errors.New("no member can go on"), w)
			}
		}
		if w.faults > 0 {
			x.strike(w)
		}
	}
	if t.Logf("%d states, of which %d have stored all", len(x.seen), finished); finished == 0 {
		t.Error("no history comes to an end")
	}
}
