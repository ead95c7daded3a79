package kafkaproxy

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var errCut = errors.New("the connection is to be cut")

// link is one client's connection, with its own to the broker.
type link struct {
	client, broker net.Conn
	port           int32
}

// Call is a request on its way.
type Call struct {
	// Request may be changed before Forward.
	Request  kmsg.Request
	ClientID string

	link link
	// A flexible header ends in a count of tags, which clients and brokers leave at zero.
	requestHeader, answerHeader []byte
}

// Forward gives the request to the broker and returns its answer, or nil if the
// broker has gone.
func (c *Call) Forward() kmsg.Response {
	frame, err := c.link.exchange(c.Request.AppendTo(slices.Clone(c.requestHeader)))
	answer := c.Request.ResponseKind()
	if err != nil || answer.ReadFrom(frame[len(c.answerHeader):]) != nil {
		return nil
	}
	switch answer := answer.(type) {
	case *kmsg.MetadataResponse:
		for i := range answer.Brokers {
			answer.Brokers[i].Port = c.link.port
		}
	case *kmsg.FindCoordinatorResponse:
		answer.Port = c.link.port
		for i := range answer.Coordinators {
			answer.Coordinators[i].Port = c.link.port
		}
	}
	return answer
}

// HangUp cuts the client's connection at once. Forward still works afterwards,
// as when a request lingers in the network.
func (c *Call) HangUp() { c.link.client.Close() }

func (l link) relay(handlerFor func(kmsg.Key) Handler) error {
	frame, err := readFrame(l.client)
	if err != nil {
		return err
	}
	header := kbin.Reader{Src: frame}
	handler := handlerFor(kmsg.Key(header.Int16()))
	if handler == nil {
		if frame, err = l.exchange(frame); err != nil {
			return err
		}
		return writeFrame(l.client, frame)
	}
	call, err := l.parse(frame)
	if err != nil {
		return err
	}
	answer := handler(call)
	if answer == nil {
		return errCut
	}
	return writeFrame(l.client, answer.AppendTo(call.answerHeader))
}

func (l link) parse(frame []byte) (*Call, error) {
	r := kbin.Reader{Src: frame}
	call := &Call{Request: kmsg.RequestForKey(r.Int16()), link: l}
	call.Request.SetVersion(r.Int16())
	call.answerHeader = kbin.AppendInt32(nil, r.Int32())
	if id := r.NullableString(); id != nil {
		call.ClientID = *id
	}
	if call.Request.IsFlexible() {
		kmsg.SkipTags(&r)
		if call.Request.Key() != kmsg.ApiVersions.Int16() {
			call.answerHeader = append(call.answerHeader, 0)
		}
	}
	call.requestHeader = frame[:len(frame)-len(r.Src)]
	return call, errors.Join(r.Complete(), call.Request.ReadFrom(r.Src))
}

func (l link) exchange(request []byte) ([]byte, error) {
	if err := writeFrame(l.broker, request); err != nil {
		return nil, err
	}
	return readFrame(l.broker)
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

func writeFrame(w io.Writer, frame []byte) error {
	_, err := (&net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame}).WriteTo(w)
	return err
}
