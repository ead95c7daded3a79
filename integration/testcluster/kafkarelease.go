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
	"github.com/chute-ingest/chute/integration/internal/process"
)

const (
	kafkaVariable = "CHUTE_KAFKA_VERSION"
	defaultKafka  = "3.9"
)

// KafkaVersions lists the releases of Apache Kafka that can be started. A minor
// version, such as 3.9, names its release too.
func KafkaVersions() []string { return []string{"2.8.2", "3.9.1", "4.4.0"} }

// Kafka leaves the choice of a logging back end to its distribution.
const kafkaPOM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>chute</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>%s</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`

// kafkaInstallation says where Kafka's classes are, and how to quieten their logging back end.
type kafkaInstallation struct {
	image, jars, logLevel string
	// zooKeeper is set for a release from before KRaft. Its jars include the server.
	zooKeeper bool
}

func findKafka(ctx context.Context, version string) (kafkaInstallation, error) {
	version = cmp.Or(version, os.Getenv(kafkaVariable), defaultKafka)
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
	jars, err := fetchKafka(ctx, release)
	return kafkaInstallation{jars: jars, logLevel: "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", zooKeeper: zooKeeper}, err
}

func (k kafkaInstallation) program(dir string, classAndArgs ...string) program {
	return program{image: k.image, args: append(javaArgs("512m", filepath.Join(k.jars, "*"), k.logLevel), classAndArgs...), dir: dir}
}

func fetchKafka(ctx context.Context, release string) (string, error) {
	return cache.Ensure(ctx, "kafka-"+release, func(dir string) error {
		if err := process.Require("mvn", "install Maven, which downloads Apache Kafka"); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), fmt.Appendf(nil, kafkaPOM, release), 0o600); err != nil {
			return err
		}
		return process.Run(ctx, dir, "mvn", "--quiet", "--batch-mode", "--strict-checksums",
			"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=.")
	})
}
