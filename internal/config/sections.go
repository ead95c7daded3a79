package config

import (
	"errors"
	"io/fs"
	"net"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/chute-ingest/chute/topology"
)

const (
	leastMemory = 128 << 20

	adminPort      = "9464"
	kafkaPort      = "9092"
	clickHousePort = "9000"
)

func readConfig(v value) *Config {
	c := &Config{
		MemoryLimit:  512 << 20,
		DrainTimeout: 25 * time.Second,
		Admin:        Admin{Listen: "127.0.0.1:" + adminPort},
		Topology:     topology.Options{ReadWriteMod: 1},
	}
	var pipelines []placed
	v.read(keys{
		"datacenter":    func(v value) { c.Datacenter = v.optionalText() },
		"memory_limit":  func(v value) { c.MemoryLimit = v.size(leastMemory) },
		"drain_timeout": func(v value) { c.DrainTimeout = v.duration() },
		"admin": func(v value) {
			v.read(keys{
				"listen": func(v value) { c.Admin.Listen = convert(v, parseListen) },
				"pprof":  func(v value) { c.Admin.Pprof = v.boolean() },
			})
		},
		"kafka":           func(v value) { c.Kafka = readKafka(v) },
		"clickhouse":      func(v value) { c.ClickHouse = readClickHouse(v) },
		"topology":        func(v value) { readTopology(v, &c.Topology) },
		"schema_registry": func(v value) { c.SchemaRegistry = readSchemaRegistry(v) },
		"pipelines":       func(v value) { pipelines = readPipelines(v) },
	}, "kafka", "clickhouse", "pipelines")
	for _, p := range pipelines {
		checkFormat(p, c.SchemaRegistry.URL != "")
		c.Pipelines = append(c.Pipelines, p.Pipeline)
	}
	return c
}

func parseListen(text string) (string, error) {
	host, port, err := splitAddress(text, adminPort)
	return net.JoinHostPort(host, port), err
}

func readKafka(v value) Kafka {
	k := Kafka{SessionTimeout: 45 * time.Second}
	v.read(keys{
		"brokers":         func(v value) { k.Brokers = convertList(v, addressWithPort(kafkaPort)) },
		"session_timeout": func(v value) { k.SessionTimeout = v.duration() },
		"instance_id": func(v value) {
			if text, ok := v.verbatim(); ok && text != "" {
				k.InstanceID = convert(v, parseKafkaName)
			}
		},
	}, "brokers")
	return k
}

func readClickHouse(v value) ClickHouse {
	c := ClickHouse{User: "default", Compression: "auto"}
	given := v.read(keys{
		"addresses":     func(v value) { c.Addresses = convertList(v, addressWithPort(clickHousePort)) },
		"user":          func(v value) { c.User = v.text() },
		"password":      func(v value) { c.Password, _ = v.verbatim() },
		"password_file": func(v value) { c.Password = convert(v, v.file.readSecret) },
		"compression":   func(v value) { c.Compression = v.oneOf("auto", "none", "lz4", "zstd") },
	}, "addresses")
	exclusive(given, "password", "password_file")
	return c
}

// readSecret drops the byte-order mark and line ends that editors add.
func (f *file) readSecret(name string) (string, error) {
	_, text, err := f.readBeside(name)
	return strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n"), err
}

// readBeside reads a file that the configuration names, relative to its own folder.
func (f *file) readBeside(name string) (path string, text []byte, err error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(f.path), name)
	}
	text, err = readFile(name)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = errors.New("cannot be read: " + failure.Err.Error())
	}
	return name, text, err
}

func exclusive(given map[string]value, a, b string) {
	first, hasFirst := given[a]
	if second, ok := given[b]; ok && hasFirst {
		second.fault("cannot stand with %s on line %d: keep one", a, first.line)
	}
}

func readTopology(v value, o *topology.Options) {
	given := v.read(keys{
		"read_write_mod": func(v value) { o.ReadWriteMod = v.integer(1) },
		"hosts": func(v value) {
			for _, item := range v.items() {
				o.Hosts = append(o.Hosts, readHostRule(item))
			}
		},
		"shards": func(v value) {
			addresses := claims{}
			for _, item := range v.items() {
				o.Shards = append(o.Shards, readShard(item, addresses))
			}
		},
	})
	if len(o.Hosts) > 0 && len(o.Shards) > 0 {
		exclusive(given, "hosts", "shards")
	}
}

func readHostRule(v value) (rule topology.HostRule) {
	v.read(keys{
		"match":      func(v value) { rule.Match = convert(v, parsePattern) },
		"datacenter": func(v value) { rule.Datacenter = v.text() },
		"role":       func(v value) { rule.Role = v.role() },
		"address":    func(v value) { rule.Address = convert(v, addressWithPort("")) },
	}, "match")
	return rule
}

func parsePattern(text string) (string, error) {
	if _, err := path.Match(text, ""); err != nil {
		return "", errors.New("must be a host name, in which *, ? and [a-z] may stand for characters")
	}
	return text, nil
}

func (v value) role() topology.Role {
	return topology.Role(v.oneOf(string(topology.Write), string(topology.Read)))
}

func readShard(v value, addresses claims) (shard topology.ShardSpec) {
	v.read(keys{
		"weight": func(v value) { shard.Weight = new(uint32(v.integer(0))) },
		"replicas": func(v value) {
			for _, item := range v.nonEmptyItems() {
				replica := readReplica(item)
				addresses.claim(item, strings.ToLower(replica.Address), "has the address of the replica on line %d")
				shard.Replicas = append(shard.Replicas, replica)
			}
		},
	}, "replicas")
	return shard
}

func readReplica(v value) (replica topology.ReplicaSpec) {
	v.read(keys{
		"address":    func(v value) { replica.Address = convert(v, addressWithPort(clickHousePort)) },
		"datacenter": func(v value) { replica.Datacenter = v.text() },
		"role":       func(v value) { replica.Role = v.role() },
	}, "address")
	return replica
}

// claims holds the line that first used each name.
type claims map[string]int

// claim records a fault, whose format takes that line, if name is taken.
// An empty name stands for one that is already at fault.
func (c claims) claim(v value, name, format string) {
	if line, taken := c[name]; taken {
		v.fault(format, line)
	} else if name != "" {
		c[name] = v.line
	}
}
