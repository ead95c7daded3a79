package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/topology"
)

func TestOneRuleAddsASuffixToShortHostNames(t *testing.T) {
	const start = "kafka: {brokers: k}\nclickhouse: {addresses: chi-0.ch.svc, tls: true}\npipelines: [{name: p, topics: t, table: t}]\n"
	c, err := parse("f", []byte(start+"topology: {hosts: [{match: 'chi-?', suffix: ch.svc, tls_name: db}, {match: '*', suffix: .other}]}"))
	if err != nil {
		t.Fatal(err)
	}
	var listed topology.Shard
	for _, host := range []string{"chi-0:9000", "chi-1:9001", "b:9440", "c.Other:9440", "10.0.0.1:9440"} {
		listed.Replicas = append(listed.Replicas, topology.Replica{Host: host})
	}
	cluster, err := c.Topology.Apply(topology.Cluster{Shards: []topology.Shard{listed}})
	if err != nil {
		t.Fatal(err)
	}
	var dialled []string
	for _, replica := range cluster.Shards[0].Replicas {
		dialled = append(dialled, replica.Address)
	}
	assertEqual(t, dialled, []string{"chi-0.ch.svc:9440", "chi-1.ch.svc:9001", "b.other:9440", "c.Other:9440", "10.0.0.1:9440"})
	assertEqual(t, cluster.TLSNames(), map[string]string{"chi-0.ch.svc:9440": "db", "chi-1.ch.svc:9001": "db"})
	assertEqual(t, c.Topology.TLSNames(c.ClickHouse.Addresses), map[string]string{"chi-0.ch.svc:9440": "db"})

	for rule, want := range map[string]string{"suffix: '.a:9000'": "the end of a host name", "suffix: .a, address: b": "cannot stand with address"} {
		if _, err := parse("f", []byte(start+"topology: {hosts: [{match: '*', "+rule+"}]}")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", rule, err)
		}
	}
}
