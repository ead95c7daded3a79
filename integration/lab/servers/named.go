package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

// Named describes the user's servers.
type Named struct {
	Brokers []string
	Nodes   []string // the HTTP address of every node of the cluster
	Cluster string
	Login   Login
}

// Join asks each node for its place in the cluster, and makes a scratch space.
func Join(ctx context.Context, named Named) (*Servers, error) {
	v := &Servers{Brokers: named.Brokers, Cluster: named.Cluster, Login: named.Login}
	listed := 0
	for _, address := range named.Nodes {
		base, err := baseURL(address)
		if err != nil {
			return nil, err
		}
		n := &Node{URL: base, login: named.Login}
		if listed, err = v.place(ctx, n); err != nil {
			return nil, err
		}
	}
	if len(named.Nodes) != listed || slices.ContainsFunc(v.Shards, func(replicas []*Node) bool { return replicas == nil }) {
		return nil, fmt.Errorf("cluster %q has %d nodes and %d are named: name each one, as each needs the scratch tables", v.Cluster, listed, len(named.Nodes))
	}
	return v, v.open(ctx, "named servers", nil)
}

func baseURL(address string) (string, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "":
		return "", errors.New("a ClickHouse address must look like host:8123 or http://host:8123")
	case u.User != nil:
		return "", errors.New("a ClickHouse address may not hold credentials, which other users could read in the list of processes")
	case u.Port() == "" && u.Scheme == "http":
		u.Host = net.JoinHostPort(u.Hostname(), "8123")
	}
	return u.Scheme + "://" + u.Host, nil
}

// place adds a node to its shard, and returns how many nodes the cluster has.
func (v *Servers) place(ctx context.Context, n *Node) (listed int, err error) {
	var shards, places, shard int
	var host, port string
	err = n.Scan(ctx, `SELECT count(), max(shard_num), countIf(is_local), maxIf(shard_num, is_local), maxIf(port, is_local),
		if(countIf(is_local) = 1, anyIf(host_name, is_local), '-') FROM system.clusters WHERE cluster = `+Literal(v.Cluster),
		&listed, &shards, &places, &shard, &port, &host)
	if v.Shards == nil {
		v.Shards = make([][]*Node, shards)
	}
	n.Native = net.JoinHostPort(host, port)
	switch {
	case err != nil:
		return 0, err
	case listed == 0:
		return 0, fmt.Errorf("%s knows no cluster %q", n.URL, v.Cluster)
	case places != 1:
		return 0, fmt.Errorf("%s finds itself %d times in cluster %q, by is_local in system.clusters, and must do so once", n.URL, places, v.Cluster)
	case shards != len(v.Shards):
		return 0, fmt.Errorf("the nodes disagree on the shards of cluster %q", v.Cluster)
	case slices.ContainsFunc(v.Shards[shard-1], func(other *Node) bool { return other.Native == n.Native }):
		return 0, fmt.Errorf("%s is named twice", n.URL)
	}
	v.Shards[shard-1] = append(v.Shards[shard-1], n)
	return listed, nil
}
