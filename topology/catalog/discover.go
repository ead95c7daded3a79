package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/topology"
)

// Discover asks the configured addresses for the table, and then every replica
// of its cluster, all in parallel. It needs one node of every shard; a frozen
// node delays it by less than 3 s.
//
// An error that holds a *Refusal will stay until the configuration or the
// tables change. After any other, wait and call Discover again.
func Discover(ctx context.Context, o Options) (*Target, error) {
	name, err := chsql.ParseTable(o.Table)
	if err != nil {
		return nil, refuse("table %q: %w", o.Table, err)
	}
	if len(o.Addresses) == 0 {
		return nil, refuse("no ClickHouse address is configured")
	}
	s := &survey{options: o, table: name, nodes: map[string]*answer[node]{}}
	s.run(ctx)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return s.target()
}

// answer is what one node said, or why it did not.
type answer[T any] struct {
	value *T
	err   error
}

// survey is one round of questions to the cluster.
type survey struct {
	options Options
	table   chsql.Table

	routes []answer[route] // parallel to options.Addresses
	mu     sync.Mutex      // guards nodes while run is running
	nodes  map[string]*answer[node]
}

// run turns to the replicas as soon as any address has named them, so that the
// waits for a frozen address and a frozen replica overlap.
func (s *survey) run(ctx context.Context) {
	var group sync.WaitGroup
	s.routes = make([]answer[route], len(s.options.Addresses))
	for i, address := range s.options.Addresses {
		group.Go(func() {
			s.routes[i] = ask(ctx, address, s.options.Connection, func(c *systemTables) (*route, error) {
				return c.readRoute(ctx, s.table, s.options)
			})
			if s.routes[i].err == nil {
				s.askReplicas(ctx, &group, s.routes[i].value)
			}
		})
	}
	group.Wait()
}

func (s *survey) askReplicas(ctx context.Context, group *sync.WaitGroup, r *route) {
	s.mu.Lock()
	defer s.mu.Unlock()
	connection := s.options.Connection.WithTLSNames(r.cluster.TLSNames())
	for _, sh := range r.cluster.Shards {
		for _, replica := range sh.Replicas {
			if s.nodes[replica.Address] != nil {
				continue
			}
			a := new(answer[node])
			s.nodes[replica.Address] = a
			group.Go(func() {
				*a = ask(ctx, replica.Address, connection, func(c *systemTables) (*node, error) {
					return c.readNode(ctx, s.table, r)
				})
			})
		}
	}
}

func ask[T any](ctx context.Context, address string, o chconn.Options, read func(*systemTables) (*T, error)) answer[T] {
	var value *T
	c, err := openSystemTables(ctx, address, o)
	if err == nil {
		defer c.conn.Close()
		value, err = read(c)
	}
	if err != nil {
		return answer[T]{err: fmt.Errorf("%s: %w", address, err)}
	}
	return answer[T]{value: value}
}

func (s *survey) target() (*Target, error) {
	r, err := s.agreedRoute()
	if err != nil {
		return nil, err
	}
	shards, err := s.shards(r)
	if err != nil {
		return nil, err
	}
	t := &Target{Table: s.table, Local: r.local, Cluster: r.cluster, Key: r.key, Broadcast: s.options.Broadcast != ""}
	var nodes []*node
	for _, sh := range shards {
		tables, err := sh.tables(s.options)
		if err != nil {
			return nil, err
		}
		t.Shards, nodes = append(t.Shards, tables), append(nodes, sh.nodes...)
	}
	if err := checkApart(shards, t.Broadcast); err != nil {
		return nil, err
	}
	if err := identify(r, shards); err != nil {
		return nil, err
	}
	if err := t.describeLocal(r, nodes); err != nil {
		return nil, err
	}
	t.listNodes(nodes)
	return t, nil
}

func (t *Target) listNodes(nodes []*node) {
	for i, sh := range t.Cluster.Shards {
		for _, replica := range sh.Replicas {
			at := slices.IndexFunc(nodes, func(n *node) bool { return n.address == replica.Address })
			if at < 0 {
				continue
			}
			reached := VersionedNode{Version: nodes[at].version, Replica: replica, Shard: i}
			if t.Nodes = append(t.Nodes, reached); !t.HasVersion(reached.Version) {
				t.Versions = append(t.Versions, reached)
			}
		}
	}
}

// HasVersion reports whether a node that was reached runs it.
func (t *Target) HasVersion(version chconn.Version) bool {
	return slices.ContainsFunc(t.Versions, func(n VersionedNode) bool { return n.Version == version })
}

// agreedRoute takes the word of the first address that answered, so that the
// result does not depend on which was fastest.
func (s *survey) agreedRoute() (*route, error) {
	var first *route
	var errs []error
	for _, a := range s.routes {
		if a.err != nil {
			errs = append(errs, a.err)
			continue
		}
		first = cmp.Or(first, a.value)
		if err := first.agree(a.value.view, a.value.configured); err != nil {
			return nil, err
		}
		if a.value.local != first.local || a.value.cluster.Name != first.cluster.Name {
			return nil, fmt.Errorf("nodes disagree on %s: it leads to %s of cluster %q on %s but to %s of cluster %q on %s", s.table,
				first.local, first.cluster.Name, first.view.Node, a.value.local, a.value.cluster.Name, a.value.view.Node)
		}
	}
	if first == nil {
		return nil, summarize(errs)
	}
	return first, nil
}

func (s *survey) shards(r *route) ([]shard, error) {
	shards := make([]shard, len(r.cluster.Shards))
	for i, sh := range r.cluster.Shards {
		shards[i] = shard{Shard: sh, standalone: r.isStandalone()}
		if !r.isStandalone() {
			shards[i].listed = len(r.view.Listed.Shards[i].Replicas)
		}
		var errs []error
		for _, replica := range sh.Replicas {
			a := s.nodes[replica.Address]
			if a.err != nil {
				errs = append(errs, s.adviseOnAddress(replica, a.err))
				continue
			}
			if err := r.agree(a.value.view, a.value.configured); err != nil {
				return nil, err
			}
			if err := a.value.view.CheckPlace(sh.Number, replica); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", replica.Address, err))
				continue
			}
			shards[i].nodes = append(shards[i].nodes, a.value)
		}
		if len(shards[i].nodes) == 0 {
			return nil, fmt.Errorf("no node of shard %d is ready: %w", sh.Number, summarize(errs))
		}
	}
	return shards, nil
}

// adviseOnAddress is for a replica that cannot be dialled where the cluster lists it,
// though a configured address could.
func (s *survey) adviseOnAddress(replica topology.Replica, err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && !strings.Contains(lookup.Name, ".") && !slices.Contains(s.options.Addresses, replica.Address) {
		return fmt.Errorf("%w (if that name is known only in the cluster's own domain or namespace, add a suffix in topology.hosts)", err)
	}
	failure, ok := errors.AsType[*net.OpError](err)
	if !ok || failure.Op != "dial" || s.options.Connection.TLS == nil || slices.Contains(s.options.Addresses, replica.Address) {
		return err
	}
	return fmt.Errorf("%w (the cluster lists it as %s; if it has another port or name for TLS, set clickhouse.tls.port, or address or tls_name in topology.hosts)", err, replica.Host)
}

// summarize makes one line of the failures of nodes that could each have answered.
// A refusal stands alone, since the others would repeat it or are merely down.
func summarize(errs []error) error {
	for _, err := range errs {
		if _, refused := errors.AsType[*Refusal](err); refused {
			return err
		}
	}
	summary := errs[0]
	for _, err := range errs[1:] {
		summary = fmt.Errorf("%w; %w", summary, err)
	}
	return summary
}

// identify sets the identities in r.cluster.
func identify(r *route, shards []shard) error {
	views := make([][]*topology.View, len(shards))
	for i, sh := range shards {
		for _, n := range sh.nodes {
			views[i] = append(views[i], n.view)
		}
	}
	if r.isStandalone() {
		st := shards[0].nodes[0].stores[0]
		r.cluster.Shards[0].Identity = topology.ReplicaIdentity(views[0], st.name.Database, st.name.Name, st.replica.path)
		return nil
	}
	if err := r.cluster.Identify(views); err != nil {
		return &Refusal{err}
	}
	return nil
}

// describeLocal fills in what the local tables of all nodes have in common.
func (t *Target) describeLocal(r *route, nodes []*node) (err error) {
	if t.Zone, err = commonZone(nodes); err != nil {
		return err
	}
	if t.Columns, t.LocalOnly, err = joinColumns(r.configured, nodes); err != nil {
		return err
	}
	// Instances may dial one node under different addresses.
	listed := map[string]string{}
	for _, sh := range t.Cluster.Shards {
		for _, replica := range sh.Replicas {
			listed[replica.Address] = cmp.Or(replica.Host, replica.Address)
		}
	}
	t.PartitionKey = nodes[0].local.partitionKey
	for _, n := range nodes {
		if n.local.partitionKey != t.PartitionKey {
			return fmt.Errorf("nodes disagree on %s: it is partitioned by %q on %s but by %q on %s",
				t.Local, t.PartitionKey, nodes[0].address, n.local.partitionKey, n.address)
		}
		t.TableIDs = append(t.TableIDs, cmp.Or(n.local.uuid, listed[n.address]+"/"+t.Local.String()))
		t.HasRows = t.HasRows || slices.ContainsFunc(n.stores, func(s store) bool { return s.hasRows })
	}
	sortingKey := nodes[0].local.sortingKey
	if !slices.ContainsFunc(nodes, func(n *node) bool { return n.local.sortingKey != sortingKey || len(n.local.views) > 0 }) {
		t.SortedBy = parseColumnList(sortingKey)
	}
	slices.Sort(t.TableIDs)
	t.TableIDs = slices.Compact(t.TableIDs)
	return nil
}
