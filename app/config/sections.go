package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chute-ingest/chute/internal/kafka"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/topology"
)

// AdminPort is that of admin.listen, unless it names another.
const AdminPort = "9464"

const (
	leastMemory = 128 << 20

	kafkaPort         = "9092"
	kafkaTLSPort      = "9093"
	clickHousePort    = "9000"
	clickHouseTLSPort = "9440"
)

func readConfig(v value) *Config {
	c := &Config{
		MemoryLimit:  512 << 20,
		DrainTimeout: 25 * time.Second,
		Admin:        Admin{Listen: "127.0.0.1:" + AdminPort},
		Topology:     topology.Options{ReadWriteMod: 1},
	}
	var pipelines []placed
	given := v.read(keys{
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
		"clickhouse":      func(v value) { c.ClickHouse, c.Topology.Ports = readClickHouse(v) },
		"topology":        later,
		"schema_registry": func(v value) { c.SchemaRegistry = readSchemaRegistry(v) },
		"pipelines":       func(v value) { pipelines = readPipelines(v) },
	}, "kafka", "clickhouse", "pipelines")
	c.Topology.Secure = c.ClickHouse.TLS != nil
	if v, ok := given["topology"]; ok {
		readTopology(v, &c.Topology)
	}
	for _, p := range pipelines {
		checkFormat(p, c.SchemaRegistry.URL != "")
		c.Pipelines = append(c.Pipelines, p.Pipeline)
	}
	return c
}

// later stands for the reader of a key that depends on others, and is read after them.
func later(value) {}

func parseListen(text string) (string, error) {
	host, port, err := splitAddress(text, AdminPort)
	return net.JoinHostPort(host, port), err
}

func readKafka(v value) Kafka {
	k := Kafka{ClientID: kafka.DefaultClientID, SessionTimeout: 45 * time.Second}
	given := v.read(keys{
		"brokers":         later,
		"sasl":            later,
		tlsKey:            func(v value) { k.Security.TLS = readTLS(v, nil) },
		"client_id":       func(v value) { k.ClientID = v.optionalText() },
		"rack":            func(v value) { k.Rack = v.optionalText() },
		"session_timeout": func(v value) { k.SessionTimeout = v.duration() },
		"instance_id": func(v value) {
			if text, ok := v.verbatim(); ok && text != "" {
				k.InstanceID = convert(v, parseKafkaName)
			}
		},
	}, "brokers")
	port := kafkaPort
	if k.Security.TLS != nil {
		port = kafkaTLSPort
	}
	if v, ok := given["brokers"]; ok {
		k.Brokers = convertList(v, addressWithPort(port))
	}
	if v, ok := given["sasl"]; ok {
		readSASL(v, &k.Security)
	}
	return k
}

func readClickHouse(v value) (c ClickHouse, ports topology.PortRule) {
	c = ClickHouse{User: "default", Compression: "auto"}
	given := v.read(keys{
		"addresses":     later,
		"user":          func(v value) { c.User = v.text() },
		"password":      func(v value) { c.Password = v.secret() },
		"password_file": func(v value) { c.Password = convert(v, v.file.readSecret) },
		"compression":   func(v value) { c.Compression = v.oneOf("auto", "none", "lz4", "zstd") },
		tlsKey:          func(v value) { c.TLS = readTLS(v, keys{"port": func(v value) { ports.To = convert(v, parsePort) }}) },
	}, "addresses")
	exclusive(given, "password", "password_file")
	if v, ok := given["addresses"]; ok {
		c.Addresses = convertList(v, addressWithPort(nodePort(c.TLS != nil, ports)))
	}
	// An address on the usual plain port shows that this cluster has TLS there.
	onPlainPort := func(address string) bool { return strings.HasSuffix(address, ":"+clickHousePort) }
	if c.TLS != nil && ports.To == "" && !slices.ContainsFunc(c.Addresses, onPlainPort) {
		ports = topology.PortRule{From: clickHousePort, To: clickHouseTLSPort}
	}
	return c, ports
}

// nodePort is the port of a ClickHouse address that is written without one.
func nodePort(secure bool, ports topology.PortRule) string {
	if !secure {
		return clickHousePort
	}
	return cmp.Or(ports.To, clickHouseTLSPort)
}

// readSecret drops the byte-order mark and line ends that editors add.
func (f *file) readSecret(name string) (secret.Text, error) {
	_, text, err := f.readBeside(name)
	return secret.Text(strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n")), err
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
				o.Hosts = append(o.Hosts, readHostRule(item, o))
			}
		},
		"shards": func(v value) {
			addresses := claims{}
			for _, item := range v.items() {
				o.Shards = append(o.Shards, readShard(item, o, addresses))
			}
		},
	})
	if len(o.Hosts) > 0 && len(o.Shards) > 0 {
		exclusive(given, "hosts", "shards")
	}
}

func readHostRule(v value, o *topology.Options) (rule topology.HostRule) {
	given := v.read(keys{
		"match":      func(v value) { rule.Match = convert(v, parsePattern) },
		"datacenter": func(v value) { rule.Datacenter = v.text() },
		"role":       func(v value) { rule.Role = v.role() },
		"address":    func(v value) { rule.Address = convert(v, addressWithPort("")) },
		"suffix":     func(v value) { rule.Suffix = convert(v, parseSuffix) },
		"tls_name":   func(v value) { rule.TLSName = v.tlsName(o) },
	}, "match")
	exclusive(given, "address", "suffix")
	return rule
}

func parseSuffix(text string) (string, error) {
	domain := strings.TrimPrefix(text, ".")
	if !hostName.MatchString(domain) {
		return "", errors.New("must be the end of a host name, such as .clickhouse.svc.cluster.local")
	}
	return "." + domain, nil
}

func parsePattern(text string) (string, error) {
	if _, err := path.Match(text, ""); err != nil {
		return "", errors.New("must be a host name, in which *, ? and [a-z] may stand for characters")
	}
	return text, nil
}

func (v value) tlsName(o *topology.Options) string {
	if !o.Secure {
		v.fault("needs clickhouse.tls, without which the connection is plain text")
	}
	return convert(v, parseTLSName)
}

func (v value) role() topology.Role {
	return topology.Role(v.oneOf(string(topology.Write), string(topology.Read)))
}

func readShard(v value, o *topology.Options, addresses claims) (shard topology.ShardSpec) {
	v.read(keys{
		"weight": func(v value) { shard.Weight = new(uint32(v.integer(0))) },
		"replicas": func(v value) {
			for _, item := range v.nonEmptyItems() {
				replica := readReplica(item, o)
				addresses.claim(item, strings.ToLower(replica.Address), "has the address of the replica on line %d")
				shard.Replicas = append(shard.Replicas, replica)
			}
		},
	}, "replicas")
	return shard
}

func readReplica(v value, o *topology.Options) (replica topology.ReplicaSpec) {
	v.read(keys{
		"address":    func(v value) { replica.Address = convert(v, addressWithPort(nodePort(o.Secure, o.Ports))) },
		"tls_name":   func(v value) { replica.TLSName = v.tlsName(o) },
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
