package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/chute-ingest/chute/internal/retry"
)

const (
	// HeaderSize is that of a zero byte and a schema's id.
	HeaderSize = 5

	// The registry's word that it lacks a schema must last for doubtTime, and is then believed for missTime.
	doubtTime = 2 * time.Second
	missTime  = 10 * time.Second
	maxMisses = 10_000
)

// FramedCause is why a record that names its schema is refused where the schema is a file.
const FramedCause = "the record starts with a zero byte and a schema id, as those written for a schema registry do; set schema_registry and remove schema.file"

var errNotFramed = errors.New("the record does not start with a zero byte and a schema id, as those written for a schema registry do")

// IsFramed reports whether a record starts as those do that name their schema.
func IsFramed(record []byte) bool { return len(record) >= HeaderSize && record[0] == 0 }

func idOf(record []byte) uint32 { return binary.BigEndian.Uint32(record[1:]) }

// Cache holds the parsed schemas of one format. Any number of goroutines may share it.
type Cache[S any] struct {
	client *Client
	kind   sr.SchemaType
	parse  func(Schema) (S, error)
	now    func() time.Time
	sleep  func(context.Context, time.Duration) error

	// schemas is replaced, never changed, so that reading it takes no lock. None is
	// dropped: a record may wait for any time between Prepare and Lookup.
	schemas atomic.Pointer[map[uint32]*entry[S]]
	// turn is held while asking the registry.
	turn chan struct{}

	missesMu sync.Mutex
	misses   map[uint32]time.Time // until when
}

type entry[S any] struct {
	schema S
	err    error
}

// NewCache returns a cache of the schemas of one kind. parse is called for one schema at a time.
func NewCache[S any](client *Client, kind sr.SchemaType, parse func(Schema) (S, error)) *Cache[S] {
	c := &Cache[S]{client: client, kind: kind, parse: parse, now: time.Now, sleep: retry.Sleep, turn: make(chan struct{}, 1), misses: map[uint32]time.Time{}}
	c.schemas.Store(&map[uint32]*entry[S]{})
	return c
}

// IsPrepared reports whether Prepare has nothing to do for a record.
func (c *Cache[S]) IsPrepared(record []byte) bool {
	return !IsFramed(record) || c.settled(idOf(record))
}

// Prepare fetches the records' schemas, unless they are at hand. An error means wait and
// ask again; whatever is wrong with a record is left for Lookup to say.
func (c *Cache[S]) Prepare(ctx context.Context, records [][]byte) error {
	var ids []uint32
	doubted := map[uint32]bool{}
	for _, record := range records {
		if c.IsPrepared(record) || doubted[idOf(record)] {
			continue
		}
		id := idOf(record)
		err := c.load(ctx, id)
		if errors.Is(err, errNotFound) {
			ids, doubted[id], err = append(ids, id), true, c.client.misses.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return c.askAgain(ctx, ids)
}

// askAgain settles ids that the registry has not found once, as a replica of it may lag
// behind the one that a producer has just registered with. All share the pauses. Those
// are left out where they would only hold up the topic: for ids that were missed
// before, and while most pauses are in vain.
func (c *Cache[S]) askAgain(ctx context.Context, ids []uint32) error {
	patient := c.client.patience.TokensAt(c.now()) >= 1 && slices.ContainsFunc(ids, func(id uint32) bool { return c.missedUntil(id).IsZero() })
	for _, pause := range []time.Duration{doubtTime / 8, doubtTime * 7 / 8} {
		if patient {
			if err := c.sleep(ctx, pause); err != nil {
				return err
			}
		}
		c.client.transport.CloseIdleConnections() // so that a balancer may choose another replica
		var missing []uint32
		for _, id := range ids {
			if err := c.load(ctx, id); errors.Is(err, errNotFound) {
				missing = append(missing, id)
			} else if err != nil {
				return err
			}
		}
		if ids = missing; len(ids) == 0 {
			return nil
		}
	}
	if patient {
		c.client.patience.AllowN(c.now(), 1)
	}
	for _, id := range ids {
		c.addMiss(id)
	}
	return nil
}

// Lookup returns the schema of a record for which Prepare has succeeded, and what
// follows the id. It does no I/O. An error refuses the record.
func (c *Cache[S]) Lookup(record []byte) (schema S, body []byte, err error) {
	if !IsFramed(record) {
		return schema, nil, errNotFramed
	}
	e := (*c.schemas.Load())[idOf(record)]
	if e == nil {
		return schema, nil, errNotFound
	}
	return e.schema, record[HeaderSize:], e.err
}

// Excerpt names the schema of a record for people, or else returns the record.
func Excerpt(record []byte) []byte {
	if !IsFramed(record) {
		return record
	}
	return fmt.Appendf(nil, "schema id %d", int32(idOf(record)))
}

// settled reports whether there is no need to ask for an id.
func (c *Cache[S]) settled(id uint32) bool {
	if (*c.schemas.Load())[id] != nil {
		return true
	}
	// Ids are not negative, and registries differ in how they answer to one that is.
	if int32(id) < 0 {
		return true
	}
	return c.now().Before(c.missedUntil(id))
}

// missedUntil is zero for an id that is not known to have been missed.
func (c *Cache[S]) missedUntil(id uint32) time.Time {
	c.missesMu.Lock()
	defer c.missesMu.Unlock()
	return c.misses[id]
}

// load asks for an id in its turn, unless another has settled it by then.
func (c *Cache[S]) load(ctx context.Context, id uint32) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.settled(id) {
		return nil
	}
	e := &entry[S]{}
	schema, err := c.client.fetch(ctx, id, c.kind)
	_, unusable := errors.AsType[unusableError](err)
	switch {
	case err == nil:
		e.schema, err = c.parse(schema)
	case !unusable:
		return err
	}
	if err != nil {
		e.err = fmt.Errorf("schema %d of the registry cannot be used: %w", id, err)
	}
	c.add(id, e)
	return nil
}

func (c *Cache[S]) addMiss(id uint32) {
	c.missesMu.Lock()
	defer c.missesMu.Unlock()
	if len(c.misses) >= maxMisses {
		clear(c.misses)
	}
	c.misses[id] = c.now().Add(missTime)
}

func (c *Cache[S]) add(id uint32, e *entry[S]) {
	schemas := maps.Clone(*c.schemas.Load())
	schemas[id] = e
	c.schemas.Store(&schemas)
}
