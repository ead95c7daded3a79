package testcluster

import (
	"context"
	"os"
	"sync"
)

// Shared holds what the tests of one package make once, on first use. The zero
// value is ready; TestMain closes it. Tests may use it in parallel.
type Shared struct {
	buildOnce sync.Once
	buildDir  string
	binary    string
	buildErr  error

	kafkaOnce sync.Once
	kafka     *Broker
	kafkaErr  error
}

// Binary returns the path of the chute binary.
func (s *Shared) Binary(t TB) string {
	t.Helper()
	s.buildOnce.Do(func() {
		if s.buildDir, s.buildErr = os.MkdirTemp("", "chute-build-"); s.buildErr == nil {
			s.binary, s.buildErr = BuildChute(context.Background(), s.buildDir)
		}
	})
	Check(t, s.buildErr)
	return s.binary
}

// Chute starts an instance that ends with the test, and does not wait for it.
// If the test fails, the end of its log is printed.
func (s *Shared) Chute(t TB, o ChuteOptions) *Chute {
	t.Helper()
	if o.Binary == "" {
		o.Binary = s.Binary(t)
	}
	c, err := StartChute(t.Context(), o)
	Check(t, err)
	t.Cleanup(c.Close)
	logOnFailure(t, "chute on "+c.AdminAddress(), c.tail)
	return c
}

// Kafka returns the one Apache Kafka broker for tests that do it no harm. Each
// must use topics and groups of its own.
func (s *Shared) Kafka(t TB) *Broker {
	t.Helper()
	s.kafkaOnce.Do(func() {
		s.kafka, s.kafkaErr = StartBroker(context.Background(), BrokerOptions{Kind: ApacheKafka})
	})
	Check(t, s.kafkaErr)
	logOnFailure(t, "the shared kafka", s.kafka.tail)
	return s.kafka
}

// Close ends the broker and removes the binary.
func (s *Shared) Close() {
	if s.kafka != nil {
		s.kafka.Close()
	}
	_ = os.RemoveAll(s.buildDir)
}
