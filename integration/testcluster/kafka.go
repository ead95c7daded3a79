package testcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/chute-ingest/chute/integration/internal/cache"
	"github.com/chute-ingest/chute/integration/internal/process"
)

const kafkaVersion = "4.4.0"

// Kafka leaves the choice of a logging back end to its distribution.
const kafkaPOM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>chute</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>` + kafkaVersion + `</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`

// A restarted broker cannot register until broker.session.timeout.ms has ended
// its old session. That must still outlast a pause on a loaded machine.
const kafkaProperties = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[3]s%[5]s
advertised.listeners=PLAINTEXT://%[2]s%[5]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[3]s
log.dirs=data
auto.create.topics.enable=false
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=%[4]d
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608
log.initial.task.delay.ms=500
log.retention.check.interval.ms=500
log.index.size.max.bytes=1048576
num.network.threads=2
num.io.threads=4
`

// kafkaAddresses are a broker's listeners.
type kafkaAddresses struct{ plain, advertised, controller, secure string }

// kafkaConfig is the text of server.properties.
func kafkaConfig(at kafkaAddresses, o BrokerOptions) string {
	var secureListener string
	more := map[string]string{}
	if o.Security != nil {
		secureListener, more = ",SASL_SSL://"+at.secure, o.Security.properties()
	}
	maps.Copy(more, o.Config)
	var text strings.Builder
	fmt.Fprintf(&text, kafkaProperties, at.plain, at.advertised, at.controller, minSessionTimeout.Milliseconds(), secureListener)
	for _, name := range slices.Sorted(maps.Keys(more)) {
		fmt.Fprintf(&text, "%s=%s\n", name, strings.ReplaceAll(more[name], "\n", `\n`))
	}
	return text.String()
}

func newApacheKafka(ctx context.Context, b *Broker, site *site, o BrokerOptions) (*server, error) {
	kafka, err := findKafka(ctx)
	if err != nil {
		return nil, err
	}
	var controllerPort int
	if err := site.reserve(&controllerPort, &b.securePort); err != nil {
		return nil, err
	}
	at := kafkaAddresses{plain: address(b.port), advertised: b.Address(), controller: address(controllerPort), secure: b.SecureAddress()}
	if err := site.write("server.properties", kafkaConfig(at, o)); err != nil {
		return nil, err
	}

	format := kafka.program(site.dir, "kafka.tools.StorageTool", "format", "--cluster-id", "chute-test-cluster-AAA", "--config", "server.properties")
	if err := format.complete(ctx, "kafka's storage tool", site.path("format.log")); err != nil {
		return nil, err
	}
	return &server{site: site, name: "kafka", program: kafka.program(site.dir, "kafka.Kafka", "server.properties"), ready: b.registered}, nil
}

// kafkaInstallation says where Kafka's classes are, and how to quieten their logging back end.
type kafkaInstallation struct{ image, jars, logLevel string }

func findKafka(ctx context.Context) (kafkaInstallation, error) {
	if contained, err := inContainers(); contained || err != nil {
		return kafkaInstallation{image: kafkaImage, jars: "/opt/kafka/libs", logLevel: "-Dlog4j2.level=WARN"}, err
	}
	if err := requireJava(); err != nil {
		return kafkaInstallation{}, err
	}
	jars, err := fetchKafka(ctx)
	return kafkaInstallation{jars: jars, logLevel: "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}, err
}

func (k kafkaInstallation) program(dir string, classAndArgs ...string) program {
	return program{image: k.image, args: append(javaArgs("512m", filepath.Join(k.jars, "*"), k.logLevel), classAndArgs...), dir: dir}
}

func fetchKafka(ctx context.Context) (string, error) {
	return cache.Ensure(ctx, "kafka-"+kafkaVersion, func(dir string) error {
		if err := process.Require("mvn", "install Maven, which downloads Apache Kafka"); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(kafkaPOM), 0o600); err != nil {
			return err
		}
		return process.Run(ctx, dir, "mvn", "--quiet", "--batch-mode", "--strict-checksums",
			"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=.")
	})
}

// registered succeeds once the controller has let the broker in.
func (b *Broker) registered(ctx context.Context) error {
	return b.Admin(func(admin *kadm.Client) error {
		metadata, err := admin.BrokerMetadata(ctx)
		if err == nil && len(metadata.Brokers) == 0 {
			return errors.New("the broker is still fenced")
		}
		return err
	})
}
