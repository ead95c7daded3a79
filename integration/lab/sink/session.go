package sink

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/ClickHouse/ch-go/proto"
)

// session is the client's half of one connection.
type session struct {
	sink    *Sink
	shard   int
	in      *proto.Reader
	node    io.Writer
	out     proto.Buffer
	version int
	columns proto.Results // of the last block; kept for their memory
}

func (c *session) packet() error {
	code, err := c.in.UVarInt()
	if err != nil {
		return err
	}
	switch code := proto.ClientCode(code); code {
	case proto.ClientCodeHello:
		err = c.hello()
	case proto.ClientCodeQuery:
		err = c.query()
	case proto.ClientCodeData:
		err = c.data()
	case proto.ClientCodePing, proto.ClientCodeCancel:
		code.Encode(&c.out)
	default:
		err = fmt.Errorf("unexpected packet %d", code)
	}
	if err != nil {
		return err
	}
	return c.flush()
}

func (c *session) flush() error {
	defer c.out.Reset()
	_, err := c.node.Write(c.out.Buf)
	return err
}

// hello takes the client's version for the agreed one, as the node is newer.
func (c *session) hello() error {
	var hello proto.ClientHello
	if err := hello.Decode(c.in); err != nil {
		return err
	}
	c.version = hello.ProtocolVersion
	hello.Encode(&c.out)
	if err := c.flush(); err != nil || !proto.FeatureAddendum.In(c.version) {
		return err
	}
	quotaKey, err := c.in.Str()
	c.out.PutString(quotaKey)
	return err
}

// query makes the node describe the sink's cluster, and itself as this shard.
func (c *session) query() error {
	var query proto.Query
	if err := query.DecodeAware(c.in, c.version); err != nil {
		return err
	}
	if query.Compression != proto.CompressionDisabled {
		return errors.New("it reads no compressed blocks")
	}
	query.Body = strings.NewReplacer(
		"FROM system.clusters", "FROM "+c.sink.clusters,
		"FROM system.macros", fmt.Sprintf("FROM (SELECT 'shard' AS macro, 's%d' AS substitution)", c.shard+1),
		"hostName()", fmt.Sprintf("'shard%d'", c.shard+1),
		"FROM shown ", "FROM system.one ", // its rows are swallowed too
	).Replace(query.Body)
	query.EncodeAware(&c.out, c.version)
	return nil
}

// data passes on only the empty blocks that end a stream.
func (c *session) data() error {
	var table proto.ClientData
	if err := table.DecodeAware(c.in, c.version); err != nil {
		return err
	}
	var block proto.Block
	if err := block.DecodeBlock(c.in, c.version, c.columns.Auto()); err != nil {
		return err
	}
	if block.End() {
		proto.ClientCodeData.Encode(&c.out)
		table.EncodeAware(&c.out, c.version)
		block.EncodeAware(&c.out, c.version)
		return nil
	}
	if table.TableName != "" {
		return nil // an external table is no INSERT
	}
	var sum uint64
	for _, column := range c.columns {
		if values, ok := column.Data.(*proto.ColUInt64); ok {
			for _, value := range *values {
				sum += value
			}
		}
	}
	c.sink.mu.Lock()
	defer c.sink.mu.Unlock()
	c.sink.tallies[c.shard].Rows += block.Rows
	c.sink.tallies[c.shard].Sum += sum
	return nil
}
