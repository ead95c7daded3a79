package feed

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Listen is for kfake.ListenFn.
func (s *Shelf) Listen(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	return shelfListener{listener, s}, err
}

type shelfListener struct {
	net.Listener
	shelf *Shelf
}

func (l shelfListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &shelfConn{Conn: conn, shelf: l.shelf, turn: make(chan struct{}, 1)}
	c.open, c.shut = context.WithCancel(context.Background())
	return c, nil
}

// shelfConn is a client's connection as kfake sees it: without the fetches.
type shelfConn struct {
	net.Conn
	shelf  *Shelf
	unread []byte        // of the request that is being passed on
	turn   chan struct{} // full from a request until its answer, as answers must keep their order
	open   context.Context
	shut   context.CancelFunc
}

func (c *shelfConn) Close() error {
	c.shut()
	return c.Conn.Close()
}

// Write relies on kfake's writing each answer at once.
func (c *shelfConn) Write(answer []byte) (int, error) {
	defer func() { <-c.turn }()
	return c.Conn.Write(answer)
}

func (c *shelfConn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if err := c.nextRequest(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *shelfConn) nextRequest() error {
	var size [4]byte
	if _, err := io.ReadFull(c.Conn, size[:]); err != nil {
		return err
	}
	request := make([]byte, 4+binary.BigEndian.Uint32(size[:]))
	copy(request, size[:])
	if _, err := io.ReadFull(c.Conn, request[4:]); err != nil {
		return err
	}
	select {
	case c.turn <- struct{}{}:
	case <-c.open.Done():
		return net.ErrClosed
	}
	header := kbin.Reader{Src: request[4:]}
	if header.Int16() != kmsg.Fetch.Int16() {
		c.unread = request
		return nil
	}
	defer func() { <-c.turn }()
	fetch := kmsg.NewPtrFetchRequest()
	fetch.SetVersion(header.Int16())
	correlation := header.Int32()
	header.NullableString() // the client's name
	if fetch.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := fetch.ReadFrom(header.Src); err != nil {
		return err
	}
	return encodeAnswer(correlation, fetch, c.await(fetch)).send(c.Conn)
}

func (c *shelfConn) await(fetch *kmsg.FetchRequest) []portion {
	ctx, cancel := context.WithTimeout(c.open, time.Duration(fetch.MaxWaitMillis)*time.Millisecond)
	defer cancel()
	for {
		portions, more := c.shelf.pick(fetch)
		if more == nil {
			return portions
		}
		select {
		case <-more:
		case <-ctx.Done():
			return portions
		}
	}
}

// answer is a fetch response with gaps where the batches' bodies go.
type answer struct {
	flexible bool
	bytes    []byte
	gaps     []gap
}

type gap struct {
	at    int
	batch Batch
}

// encodeAnswer grants no fetch session, as a broker may, so every request names
// all its partitions.
func encodeAnswer(correlation int32, fetch *kmsg.FetchRequest, portions []portion) *answer {
	a := &answer{flexible: fetch.IsFlexible(), bytes: kbin.AppendInt32(make([]byte, 4), correlation)}
	a.noTags()
	a.bytes = kbin.AppendInt32(a.bytes, 0) // throttle
	if fetch.Version >= 7 {
		a.bytes = kbin.AppendInt32(kbin.AppendInt16(a.bytes, 0), 0) // error, session
	}
	a.length(len(fetch.Topics))
	for _, topic := range fetch.Topics {
		switch {
		case fetch.Version >= 13:
			a.bytes = kbin.AppendUuid(a.bytes, topic.TopicID)
		case a.flexible:
			a.bytes = kbin.AppendCompactString(a.bytes, topic.Topic)
		default:
			a.bytes = kbin.AppendString(a.bytes, topic.Topic)
		}
		a.length(len(topic.Partitions))
		for _, wanted := range topic.Partitions {
			a.partition(fetch.Version, wanted.Partition, portions[0])
			portions = portions[1:]
		}
		a.noTags()
	}
	a.noTags()
	size := len(a.bytes) - 4
	for _, g := range a.gaps {
		size += g.batch.size - magicAt
	}
	binary.BigEndian.PutUint32(a.bytes, uint32(size))
	return a
}

func (a *answer) partition(version int16, number int32, p portion) {
	a.bytes = kbin.AppendInt16(kbin.AppendInt32(a.bytes, number), p.code)
	a.bytes = kbin.AppendInt64(kbin.AppendInt64(a.bytes, p.end), p.end) // high watermark, last stable offset
	if version >= 5 {
		a.bytes = kbin.AppendInt64(a.bytes, 0) // start of the log
	}
	a.length(0) // aborted transactions
	if version >= 11 {
		a.bytes = kbin.AppendInt32(a.bytes, -1) // preferred replica
	}
	a.length(p.size)
	for _, b := range p.batches {
		// Offset, length and leader epoch lie outside the batch's checksum.
		a.bytes = kbin.AppendInt32(kbin.AppendInt32(kbin.AppendInt64(a.bytes, b.offset), int32(b.size-epochAt)), 0)
		a.gaps = append(a.gaps, gap{len(a.bytes), b.Batch})
	}
	a.noTags()
}

func (a *answer) length(n int) {
	if a.flexible {
		a.bytes = kbin.AppendCompactArrayLen(a.bytes, n)
	} else {
		a.bytes = kbin.AppendArrayLen(a.bytes, n)
	}
}

func (a *answer) noTags() {
	if a.flexible {
		a.bytes = append(a.bytes, 0)
	}
}

func (a *answer) send(to net.Conn) error {
	sent := 0
	for _, g := range a.gaps {
		if _, err := to.Write(a.bytes[sent:g.at]); err != nil {
			return err
		}
		if err := g.batch.sendBody(to); err != nil {
			return err
		}
		sent = g.at
	}
	_, err := to.Write(a.bytes[sent:])
	return err
}

// sendBody opens the file anew, since Go's sendfile goes by the file's position.
func (b Batch) sendBody(to net.Conn) error {
	file, err := os.Open(b.file.Name())
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(b.at+magicAt, io.SeekStart); err != nil {
		return err
	}
	_, err = io.CopyN(to, file, int64(b.size-magicAt))
	return err
}
