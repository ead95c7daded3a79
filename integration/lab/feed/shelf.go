package feed

import (
	"slices"
	"sort"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Shelf answers fetches in kfake's place, straight from spools and with sendfile,
// as a real broker does. kfake copies each byte five times into fresh buffers,
// which takes a sixth of a small machine from what is being measured. Groups,
// offsets and metadata remain its work. The zero value is ready.
type Shelf struct {
	mu     sync.Mutex
	topics []*shelvedTopic
	grown  chan struct{} // closed by the next add; nil while nobody waits
}

type shelvedTopic struct {
	name       string
	id         [16]byte
	partitions [][]shelved
}

type shelved struct {
	Batch
	offset int64
}

func (s shelved) end() int64 { return s.offset + int64(s.Rows) }

func endOf(log []shelved) int64 {
	if len(log) == 0 {
		return 0
	}
	return log[len(log)-1].end()
}

func (s *Shelf) addTopic(t *Topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.topics = append(s.topics, &shelvedTopic{t.Name, t.id, make([][]shelved, len(t.leaders))})
}

func (s *Shelf) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.topics = nil
}

func (s *Shelf) add(t *Topic, partition int, b Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log := &s.find(t.Name, t.id)[partition]
	*log = append(*log, shelved{b, endOf(*log)})
	if s.grown != nil {
		close(s.grown)
		s.grown = nil
	}
}

// find returns a topic's partitions. A request has its name or its id, by version.
func (s *Shelf) find(name string, id [16]byte) [][]shelved {
	i := slices.IndexFunc(s.topics, func(t *shelvedTopic) bool { return t.name == name || t.id == id })
	if i < 0 {
		return nil
	}
	return s.topics[i].partitions
}

// portion is the answer for one partition.
type portion struct {
	code    int16
	end     int64
	batches []shelved
	size    int
}

// pick returns a portion for each partition of the request, in its order. If they
// are not yet worth sending, it also returns a channel that signals more records.
func (s *Shelf) pick(request *kmsg.FetchRequest) (portions []portion, more <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	total, faulty := 0, false
	for _, topic := range request.Topics {
		partitions := s.find(topic.Topic, topic.TopicID)
		for _, wanted := range topic.Partitions {
			p := portion{code: kerr.UnknownTopicOrPartition.Code}
			if wanted.Partition >= 0 && int(wanted.Partition) < len(partitions) {
				room := min(int(wanted.PartitionMaxBytes), int(request.MaxBytes)-total)
				p = cut(partitions[wanted.Partition], wanted.FetchOffset, room, total == 0)
			}
			portions, total, faulty = append(portions, p), total+p.size, faulty || p.code != 0
		}
	}
	if faulty || total >= int(request.MinBytes) {
		return portions, nil
	}
	if s.grown == nil {
		s.grown = make(chan struct{})
	}
	return portions, s.grown
}

// cut takes whole batches that fit. The first of an answer goes whatever its size.
func cut(log []shelved, offset int64, room int, first bool) portion {
	p := portion{end: endOf(log)}
	if offset < 0 || offset > p.end {
		p.code = kerr.OffsetOutOfRange.Code
		return p
	}
	log = log[sort.Search(len(log), func(i int) bool { return log[i].end() > offset }):]
	for i, b := range log {
		if p.size+b.size > room && (!first || i > 0) {
			break
		}
		p.batches, p.size = log[:i+1], p.size+b.size
	}
	return p
}
