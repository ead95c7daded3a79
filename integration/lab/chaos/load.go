package chaos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// load produces numbered records, and remembers where Kafka has acknowledged each.
type load struct {
	mu           sync.Mutex
	acknowledged map[origin]int
	// next is the number of the next record, and newest that of each partition's last acknowledged one.
	next    int
	newest  [partitions]int
	failure error
}

// produce goes on until stop is closed, and succeeds if every record was acknowledged.
func (l *load) produce(ctx context.Context, broker *testcluster.Broker, rate int, stop <-chan struct{}) error {
	client, err := broker.Client(kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(math.MaxInt32), kgo.MetadataMinAge(time.Second),
		kgo.ProduceRequestTimeout(2*time.Second)) // a stale leader holds a request for that long
	if err != nil {
		return err
	}
	defer client.Close()
	started := time.Now()
	for tick := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-stop:
			// Nothing may reach the topic after the audit has begun.
			ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			err := client.Flush(ctx)
			l.mu.Lock()
			defer l.mu.Unlock()
			return cmp.Or(err, l.failure)
		case <-tick:
		}
		l.mu.Lock()
		id, end := l.next, int(time.Since(started).Seconds()*float64(rate))
		l.next = end
		l.mu.Unlock()
		for ; id < end; id++ {
			client.Produce(ctx, &kgo.Record{Partition: int32(id % partitions), Value: valueOf(id)}, l.promise(id))
		}
	}
}

func (l *load) promise(id int) func(*kgo.Record, error) {
	return func(record *kgo.Record, err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if err != nil {
			l.failure = fmt.Errorf("produce record %d: %w", id, err)
			return
		}
		l.acknowledged[origin{record.Partition, record.Offset}], l.newest[record.Partition] = id, id
	}
}

func valueOf(id int) []byte {
	switch {
	case id%499 == 0:
		return fmt.Appendf(nil, `{"id": %d`, id)
	case id%997 == 0:
		return nil
	default:
		return fmt.Appendf(nil, `{"id": %d}`, id)
	}
}

// grown returns a check that passes once every partition has acknowledged a record produced after this call.
func (l *load) grown() func(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := l.next
	return func(context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for p, id := range l.newest {
			if id < first {
				return fmt.Errorf("partition %d takes no records", p)
			}
		}
		return nil
	}
}

// matches fails unless the topic holds just what was acknowledged, so that a
// loss inside Kafka neither goes unnoticed nor counts against chute. The load must have ended.
func (l *load) matches(records []*kgo.Record) error {
	for _, record := range records {
		if id, found := l.acknowledged[origin{record.Partition, record.Offset}]; !found || !bytes.Equal(record.Value, valueOf(id)) {
			return fmt.Errorf("partition %d holds at offset %d another record than Kafka acknowledged", record.Partition, record.Offset)
		}
	}
	if len(records) != len(l.acknowledged) {
		return fmt.Errorf("the topic holds %d of the %d records that Kafka acknowledged", len(records), len(l.acknowledged))
	}
	return nil
}
