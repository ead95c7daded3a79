package topology

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Prove checks that the node behind q is no other replica of the cluster, as a balancer
// or a reused address may lead to one. A node that does not find itself there passes.
func (r Replica) Prove(ctx context.Context, q Querier, cluster string) error {
	if cluster == "" {
		return nil
	}
	v, err := readListing(ctx, q, cluster)
	if err != nil {
		return fmt.Errorf("asking the node for its place in the cluster: %w", err)
	}
	return v.checkHost(r.Host)
}

// checkHost takes a node at its word only if it knows both hosts: it may well list itself as localhost.
func (v *View) checkHost(host string) error {
	host = strings.ToLower(host)
	if _, listed := v.Listed.shardsByHost()[host]; !listed || len(v.localHosts) == 0 || slices.Contains(v.localHosts, host) {
		return nil
	}
	return fmt.Errorf("the node there is %s of cluster %q, not %s: if that lasts, give each replica an address of its own", v.localHosts[0], v.Listed.Name, host)
}

// Server is a running node, whatever address leads to it.
type Server struct {
	// Name differs between nodes. It joins host, port and UUID, since each alone
	// repeats: among containers, on one machine, and on copied disks.
	Name string
	// Uptime is rounded up.
	Uptime time.Duration
}

// ReadServer asks the node behind q which it is.
func ReadServer(ctx context.Context, q Querier) (Server, error) {
	rows, err := q.Select(ctx, "SELECT hostName(), toString(tcpPort()), toString(serverUUID()), toString(uptime())")
	if err == nil && len(rows) != 1 {
		err = errors.New("it gave no answer")
	}
	if err != nil {
		return Server{}, fmt.Errorf("asking the node for its name: %w", err)
	}
	row := rows[0]
	seconds, err := strconv.ParseUint(row[3], 10, 32)
	return Server{Name: fmt.Sprintf("%s (UUID %s)", net.JoinHostPort(row[0], row[1]), row[2]), Uptime: time.Duration(seconds+1) * time.Second}, err
}
