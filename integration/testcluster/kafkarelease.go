package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/integration/internal/cache"
)

const (
	kafkaVariable = "CHUTE_KAFKA_VERSION"
	defaultKafka  = "3.9"
)

// KafkaVersions lists the releases of Apache Kafka that can be started. A minor
// version, such as 3.9, names its release too.
func KafkaVersions() []string { return []string{"2.8.2", "3.9.1", "4.4.0"} }

// DefaultKafkaVersion is what brokers run unless their options say otherwise.
func DefaultKafkaVersion() string { return cmp.Or(os.Getenv(kafkaVariable), defaultKafka) }

// kafkaInstallation says where Kafka's classes are, and how to quieten their logging back end.
type kafkaInstallation struct {
	image, jars, logLevel string
	// zooKeeper is set for a release from before KRaft. Its jars include the server.
	zooKeeper bool
}

func findKafka(ctx context.Context, version string) (kafkaInstallation, error) {
	version = cmp.Or(version, DefaultKafkaVersion())
	at := slices.IndexFunc(KafkaVersions(), func(release string) bool { return strings.HasPrefix(release+".", version+".") })
	if at < 0 {
		return kafkaInstallation{}, fmt.Errorf("the Kafka version is %q; want one of %s", version, strings.Join(KafkaVersions(), ", "))
	}
	release := KafkaVersions()[at]
	zooKeeper := strings.HasPrefix(release, "2.")
	switch contained, err := inContainers(); {
	case contained && zooKeeper:
		return kafkaInstallation{}, fmt.Errorf("there is no official image of Kafka %s", release)
	case contained || err != nil:
		return kafkaInstallation{image: kafkaImage + release, jars: "/opt/kafka/libs", logLevel: "-Dlog4j2.level=WARN"}, err
	}
	if err := requireJava(); err != nil {
		return kafkaInstallation{}, err
	}
	// Kafka leaves the choice of a logging back end to its distribution.
	jars, err := cache.Jars(ctx, "kafka-"+release, "org.apache.kafka:kafka_2.13:"+release, "org.slf4j:slf4j-simple:1.7.36")
	return kafkaInstallation{jars: jars, logLevel: "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", zooKeeper: zooKeeper}, err
}

func (k kafkaInstallation) program(dir string, classAndArgs ...string) program {
	return program{image: k.image, args: append(javaArgs("512m", filepath.Join(k.jars, "*"), k.logLevel), classAndArgs...), dir: dir}
}
