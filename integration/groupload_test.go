package integration

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestGroupOf64PartitionsAtATrickleMakesOneInsertAShardAFlush(t *testing.T) {
	t.Parallel()
	const maxWait = time.Second
	s := newNumberedScenario(t, testcluster.New(t, testcluster.Options{Shards: 4}), 64)
	chute := s.start(keys{"pipeline.batch.max_wait": maxWait.String()})
	s.awaitShares(64, chute)
	producer, began := s.kafkaClient(), time.Now()
	for tick := time.Tick(50 * time.Millisecond); s.produced.Load() < 500; <-tick {
		s.must(producer.ProduceSync(t.Context(), s.numbered(5)...).FirstErr())
	}
	s.verify() // so the last record needs no other to push it out

	// A slow machine only raises this bound.
	flushes := int(time.Since(began) / maxWait)
	s.await("all records to be counted", func() bool { return s.metric(chute, "chute_records_total") == 500 })
	batches := int(s.metric(chute, "chute_batches_total"))
	for _, node := range s.cluster.Nodes {
		inserts, err := strconv.Atoi(node.MustQuery(t, s.sql("SELECT max(max_block_number) FROM system.parts WHERE database = '@'")))
		if err != nil || inserts > batches || batches > flushes {
			t.Errorf("%s: %d inserts for %d batches, with time for %d flushes (%v)", node.Name(), inserts, batches, flushes, err)
		}
	}
}

func TestGroupBacklogStaysWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	limit, mostPipelines := 128<<20, 3
	if fullSize() {
		limit, mostPipelines = 512<<20, 21
	}
	onTwoShards{
		"ten times as large, in 20 topics": func(t *testing.T, cluster *testcluster.Cluster) {
			b := newBacklog(t, cluster, 20)
			b.add(10*limit, 2000, 8)
			b.drainWithin(limit)
		},
		"in as many pipelines as the limit admits": func(t *testing.T, cluster *testcluster.Cluster) {
			b := newBacklog(t, cluster, mostPipelines)
			b.pipelinePerTopic = true
			b.add(2*limit, 2000, 8)
			b.drainWithin(limit)
		},
		"in as many pipelines, with tiny records": func(t *testing.T, cluster *testcluster.Cluster) {
			b := newBacklog(t, cluster, mostPipelines)
			b.pipelinePerTopic = true
			b.add(limit/16, 4000, 2)
			b.add(limit/4, 0, 2)
			b.drainWithin(limit)
		},
		"when the compression ratio jumps from 2 to 200": func(t *testing.T, cluster *testcluster.Cluster) {
			b := newBacklog(t, cluster, 1)
			b.add(limit/2, 4000, 2)
			b.add(3*limit, 4000, 200)
			b.drainWithin(limit)
		},
		"when large records give way to tiny ones": func(t *testing.T, cluster *testcluster.Cluster) {
			b := newBacklog(t, cluster, 1)
			b.add(limit/2, 4000, 2)
			b.add(limit/4, 0, 2)
			b.drainWithin(limit)
		},
	}.run(t)
}

// backlog is numbered records in topics of one partition, for a table whose last shard is slow.
type backlog struct {
	*scenario
	topics           []string
	producers        []*kgo.Client
	pipelinePerTopic bool
}

func newBacklog(t *testing.T, cluster *testcluster.Cluster, topics int) *backlog {
	b := &backlog{scenario: newNumberedScenario(t, cluster, 1)}
	b.exec("CREATE TABLE @.slow (n UInt8) ENGINE = "+b.engine("slow", "ORDER BY n"),
		"CREATE MATERIALIZED VIEW @.slow_view TO @.slow AS SELECT sleep(if(getMacro('shard') = 's2', 0.02, 0)) + count() * 0 AS n FROM @.local")
	b.topics = []string{b.name}
	for i := 1; i < topics; i++ {
		b.topics = append(b.topics, fmt.Sprint(b.name, "-", i))
		b.must(b.broker.CreateTopic(t.Context(), b.topics[i], 1, nil))
	}
	for _, codec := range []kgo.CompressionCodec{kgo.ZstdCompression(), kgo.Lz4Compression(), kgo.SnappyCompression()} {
		b.producers = append(b.producers, b.kafkaClient(kgo.ProducerBatchCompression(codec), kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<20)))
	}
	return b
}

// add produces size bytes, before compression, of records with that much text, which zstd shrinks by about ratio.
func (b *backlog) add(size, textBytes, ratio int) {
	const turnBytes = 2 << 20
	// Hexadecimal digits shrink to half, and the padding to nothing.
	digits, random := 2*textBytes/ratio, []byte(hex.EncodeToString(noise(turnBytes)))
	padding := bytes.Repeat([]byte{'.'}, textBytes-digits)
	for turn := range size / turnBytes {
		topic := turn % len(b.topics)
		producer := b.producers[topic%len(b.producers)]
		promise := kgo.AbortingFirstErrPromise(producer)
		for written := 0; written < turnBytes; {
			value := fmt.Appendf(make([]byte, 0, textBytes+32), `{"id":%d,"text":"%s%s"}`, b.produced.Add(1)-1, random[written:][:digits], padding)
			producer.Produce(b.Context(), &kgo.Record{Topic: b.topics[topic], Value: value}, promise.Promise())
			written += len(value)
		}
		b.must(producer.Flush(b.Context()))
		b.must(promise.Err())
	}
}

func (b *backlog) configWith(limit int) string {
	var root map[string]any
	b.must(yaml.Unmarshal([]byte(b.config(keys{
		"memory_limit": fmt.Sprintf("%dMiB", limit>>20), "clickhouse.compression": "lz4", "kafka.session_timeout": "45s",
		"pipeline.topics": b.topics, "pipeline.batch.max_wait": "1s", "pipeline.initial_offset": "earliest",
	})), &root))
	if b.pipelinePerTopic {
		var pipelines []any
		for _, topic := range b.topics {
			pipeline := maps.Clone(root["pipelines"].([]any)[0].(map[string]any))
			pipeline["name"], pipeline["topics"] = topic, []string{topic}
			pipelines = append(pipelines, pipeline)
		}
		root["pipelines"] = pipelines
	}
	text, err := yaml.Marshal(root)
	b.must(err)
	return string(text)
}

func (b *backlog) drainWithin(limit int) {
	unblock := b.blockLastShard()
	chute := b.startWith(testcluster.ChuteOptions{Config: b.configWith(limit), Env: []string{"GOMAXPROCS=64"}})
	b.must(chute.AwaitHealthy(b.Context()))
	b.await("every buffer to fill up", func() bool { return b.metric(chute, "chute_insert_errors_total") >= 8 })
	unblock()
	// Each step gets its own patience.
	for stored := 0.0; stored < float64(b.produced.Load()); {
		before := stored
		b.await("more rows", func() bool {
			stored = b.metric(chute, "chute_records_total")
			return stored > before
		})
	}
	usage, err := chute.Usage()
	testcluster.Check(b, err)
	b.Logf("peak RSS %d of %d MiB, CPU %v, %d records", usage.PeakRSS>>20, limit>>20, usage.CPU, b.produced.Load())
	if usage.PeakRSS > uint64(limit) {
		b.Error("that is over the limit")
	}
	b.verify()
	b.exec("DROP DATABASE @ SYNC")
}
