package integration

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestGroupDeadLetterTopic(t *testing.T) {
	t.Parallel()
	onTwoShards{
		"is created without retention, and again if deleted": lettersKeptForEver,
		"is not used while it is compacted":                  compactedLetterTopic,
		"takes records at the source's size limit":           largestLetters,
		"holds the batch up while its limit is too low":      smallLetterTopic,
		"is listed when it is empty, and after a trim":       trimmedLetterTopic,
	}.run(t)
}

func (s *scenario) letterTopic() string { return s.groupName() + ".dead-letters" }

func (s *scenario) topicSettings(topic string) map[string]string {
	s.Helper()
	settings := map[string]string{}
	s.administer(func(admin *kadm.Client) error {
		described, err := admin.DescribeTopicConfigs(s.Context(), topic)
		for _, topic := range described {
			for _, setting := range topic.Configs {
				settings[setting.Key] = setting.MaybeValue()
			}
		}
		return err
	})
	return settings
}

func (s *scenario) alterTopic(topic, name, value string) {
	s.Helper()
	s.administer(func(admin *kadm.Client) error {
		_, err := admin.AlterTopicConfigs(s.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
		return err
	})
	s.await("the new "+name, func() bool { return s.topicSettings(topic)[name] == value })
}

// noise is neither JSON nor compressible.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func lettersKeptForEver(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.start()
	for _, value := range []string{"first", "second"} {
		s.send(value)
		s.awaitCommitted()
		if got := s.topicSettings(s.letterTopic()); got["retention.ms"] != "-1" || got["retention.bytes"] != "-1" || got["cleanup.policy"] != "delete" {
			t.Errorf("the topic's settings are %v", got)
		}
		if letters := s.deadLetters(); len(letters) != 1 || letters[0][""] != value {
			t.Errorf("the dead letters are %v", letters)
		}
		s.deleteTopic(s.letterTopic())
	}
}

func compactedLetterTopic(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.must(s.broker.CreateTopic(t.Context(), s.letterTopic(), 1, map[string]string{"cleanup.policy": "compact,delete"}))
	s.must(s.broker.Produce(t.Context(), &kgo.Record{Topic: s.name, Key: []byte("k"), Value: []byte("bad")}))
	chute := s.start()
	s.awaitWaiting(chute, "is compacted, which would discard records: set its cleanup.policy to delete")
	if committed, letters := s.committed(), s.deadLetters(); committed > 0 || len(letters) > 0 {
		t.Errorf("%d records are committed and %d refused", committed, len(letters))
	}
	s.alterTopic(s.letterTopic(), "cleanup.policy", "delete")
	s.awaitCommitted()
	if letters := s.deadLetters(); len(letters) != 1 {
		t.Errorf("the dead letters are %v", letters)
	}
}

func largestLetters(t *testing.T, cluster *testcluster.Cluster) {
	const limit = 3 << 20
	s := newNumberedScenario(t, cluster, 1)
	s.alterTopic(s.name, "max.message.bytes", strconv.Itoa(limit))
	// The last fits the source only because it is compressed.
	values := [][]byte{noise(limit - 100), noise(limit - 100), noise(limit - 100), bytes.Repeat([]byte("x"), 4*limit)}
	producer := s.kafkaClient(kgo.ProducerBatchMaxBytes(5*limit), kgo.ProducerBatchCompression(kgo.GzipCompression()))
	for _, value := range values {
		s.must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: s.name, Value: value}).FirstErr())
	}
	s.start()
	s.awaitCommitted()
	letters := s.deadLetters()
	if len(letters) != len(values) {
		t.Fatalf("%d dead letters", len(letters))
	}
	for i, letter := range letters {
		if letter[""] != string(values[i]) {
			t.Errorf("letter %d has %d bytes, not its record's %d", i, len(letter[""]), len(values[i]))
		}
	}
}

func smallLetterTopic(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	s.must(s.broker.CreateTopic(t.Context(), s.letterTopic(), 1, map[string]string{"max.message.bytes": "10000"}))
	s.send(string(noise(20000)))
	chute := s.start()
	s.awaitWaiting(chute, "raise its max.message.bytes")
	if committed := s.committed(); committed > 0 {
		t.Errorf("%d records are committed", committed)
	}

	// A limit that each letter fits must do, however many they are.
	s.alterTopic(s.letterTopic(), "max.message.bytes", "30000")
	s.awaitCommitted()
	values := slices.Collect(slices.Chunk(noise(10*20000), 20000))
	s.must(s.broker.ProduceValues(t.Context(), s.name, slices.Values(values)))
	s.awaitCommitted()
	if letters := s.deadLetters(); len(letters) != 11 {
		t.Errorf("%d dead letters", len(letters))
	}
}

func trimmedLetterTopic(t *testing.T, cluster *testcluster.Cluster) {
	s := newNumberedScenario(t, cluster, 1)
	expectWaiting := func(want int) {
		t.Helper()
		got := 0
		for _, reason := range s.inventory().Reasons {
			got += reason.Letters
		}
		if got != want {
			t.Errorf("%d letters are listed, not %d", got, want)
		}
	}
	s.must(s.broker.CreateTopic(t.Context(), s.letterTopic(), 1, nil))
	expectWaiting(0)
	s.send("first", "second", "third")
	s.start()
	s.awaitCommitted()
	s.administer(func(admin *kadm.Client) error {
		_, err := admin.DeleteRecords(t.Context(), kadm.Offsets{s.letterTopic(): {0: {Topic: s.letterTopic(), At: 1}}})
		return err
	})
	expectWaiting(2)
}
