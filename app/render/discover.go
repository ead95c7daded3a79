package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	"github.com/chute-ingest/chute/topology"
)

const nodeTimeout = 5 * time.Second

// Source says where to read a cluster.
type Source struct {
	Addresses  []string
	Connection chconn.Options
	Topology   topology.Options
}

// Discover reads a cluster from the first address that knows it, and the macros
// from its nodes. It needs no table.
func Discover(ctx context.Context, s Source, name, readName string) (*Layout, error) {
	views, faults := s.ask(ctx, s.Addresses, name)
	at := slices.IndexFunc(views, func(v *topology.View) bool { return v != nil && len(v.Listed.Shards) > 0 })
	switch {
	case at >= 0:
	case slices.Contains(faults, nil):
		return nil, fmt.Errorf("system.clusters has no cluster %q: for a new one, list its nodes in topology.shards", name)
	default:
		return nil, errors.Join(faults...)
	}
	first := views[at]
	cluster, err := s.Topology.Apply(first.Listed)
	if err != nil {
		return nil, err
	}
	var hosts, addresses []string
	for _, shard := range cluster.Shards {
		for _, replica := range shard.Replicas {
			hosts, addresses = append(hosts, replica.Host), append(addresses, replica.Address)
		}
	}
	notes := []string{"only hosts, ports, weights and internal_replication are taken from the cluster: " +
		"copy its secret, user, password, secure, priority and default_database, if it has any"}
	macros := map[string]map[string]string{}
	s.Connection = s.Connection.WithTLSNames(cluster.TLSNames())
	views, faults = s.ask(ctx, addresses, name)
	for i, view := range views {
		if view == nil {
			notes = append(notes, fmt.Sprintf("a node's macros are left out: %v", faults[i]))
			continue
		}
		if err := first.Agree(view); err != nil {
			return nil, err
		}
		macros[hosts[i]] = view.Macros()
	}
	layout, err := NewLayout(cluster, readName, macros)
	if err == nil {
		layout.Notes = append(layout.Notes, notes...)
	}
	return layout, err
}

// ask returns a view or an error for each address.
func (s Source) ask(ctx context.Context, addresses []string, cluster string) ([]*topology.View, []error) {
	ctx, cancel := context.WithTimeoutCause(ctx, nodeTimeout, fmt.Errorf("no answer within %v", nodeTimeout))
	defer cancel()
	views, faults := make([]*topology.View, len(addresses)), make([]error, len(addresses))
	var group sync.WaitGroup
	for i, address := range addresses {
		group.Go(func() {
			conn, err := chconn.Dial(ctx, address, s.Connection)
			if err == nil {
				defer conn.Close()
				views[i], err = topology.ReadView(ctx, conn, address, cluster)
			}
			if err != nil {
				faults[i] = fmt.Errorf("%s: %w", address, err)
			}
		})
	}
	group.Wait()
	return views, faults
}
