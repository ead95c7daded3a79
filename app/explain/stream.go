package explain

import (
	"context"
	"io"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
)

// waitingBytes is how much may wait to be explained together.
const waitingBytes = 1 << 20

// Stream explains and prints records as they come, in bounded memory.
type Stream struct {
	explainer *Explainer
	printer   *printer
	waiting   []Record
	size      int
}

// NewStream returns a stream that writes for people, or one JSON object a line. The caller must Close it.
func NewStream(e *Explainer, w io.Writer, asJSON bool) *Stream {
	return &Stream{explainer: e, printer: newPrinter(w, asJSON, e.key)}
}

// Add keeps the record until the next Flush at the latest.
func (s *Stream) Add(ctx context.Context, r Record) error {
	if s.waiting, s.size = append(s.waiting, r), s.size+kafka.RecordSize(r.Record); s.size < waitingBytes {
		return nil
	}
	return s.Flush(ctx)
}

// Flush prints the outcome of every record added so far.
func (s *Stream) Flush(ctx context.Context) error {
	err := s.explainer.explain(ctx, s.waiting, time.Now(), s.printer.print)
	if s.waiting, s.size = s.waiting[:0], 0; err != nil {
		return err
	}
	return s.printer.out.Flush()
}

// Close prints what is left and the totals, and returns the number of records.
func (s *Stream) Close(ctx context.Context) (records int, err error) {
	if err := s.Flush(ctx); err != nil || s.printer.records == 0 {
		return 0, err
	}
	s.printer.summarize()
	return s.printer.records, s.printer.out.Flush()
}
