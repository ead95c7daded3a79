package catalog

import (
	"context"
	"slices"
	"sync"

	"github.com/chute-ingest/chute/topology"
)

// An address is dialled so often, and some at once, that a balancer shows two of its
// nodes whether it goes by turns, by chance or by open connections.
const dialsAtOnce, dialRounds = 4, 3

// CheckAddresses refuses addresses that do not lead to one node each, where delivery
// depends on that. It is for a pipeline's start, as it takes many connections.
func (t *Target) CheckAddresses(ctx context.Context, o Options) error {
	o.Connection = o.Connection.WithTLSNames(t.Cluster.TLSNames())
	var replicas []*sampledAddress
	var group sync.WaitGroup
	for i, sh := range t.Cluster.Shards {
		remedy := t.Shards[i].needsOwnAddresses(sh, o)
		if remedy == "" {
			continue
		}
		for _, replica := range sh.Replicas {
			a := &sampledAddress{Replica: replica, remedy: remedy}
			replicas = append(replicas, a)
			for range dialsAtOnce {
				group.Go(func() { a.sample(ctx, o, t.Cluster.Name, sh.Identity) })
			}
		}
	}
	group.Wait()
	addressOf := map[string]string{}
	for _, a := range replicas {
		slices.Sort(a.servers)
		switch servers := a.servers; {
		case len(servers) == 0: // down; delivery checks each connection too
		case len(servers) > 1:
			return refuse("%s leads to several nodes, among them %s and %s, %s", a.Address, servers[0], servers[1], a.remedy)
		case addressOf[servers[0]] != "":
			return refuse("%s and %s lead to the same node, %s: give each replica an address of its own", addressOf[servers[0]], a.Address, servers[0])
		default:
			addressOf[servers[0]] = a.Address
		}
	}
	return context.Cause(ctx)
}

// needsOwnAddresses says why a shard cannot be written through a balancer, or is empty.
func (t ShardTables) needsOwnAddresses(sh topology.Shard, o Options) string {
	switch {
	case o.AtLeastOnce && len(sh.Replicas) == 1:
		return ""
	case !t.Replicated:
		return "and the table is not replicated, so a retry could store its rows twice: " +
			"give each node's own address, or name a Distributed table whose cluster lists the nodes"
	case t.Copies == 2 && o.MinCopies == 0 && len(sh.Replicas) == 1:
		return "so chute cannot ask the second replica whether it has a block: give both replicas' own addresses, or set min_copies to 1 or 2"
	default:
		return ""
	}
}

// sampledAddress gathers the nodes that pass for a replica at its address.
type sampledAddress struct {
	topology.Replica
	remedy string

	mu      sync.Mutex
	servers []string
}

func (a *sampledAddress) sample(ctx context.Context, o Options, cluster string, identity topology.Identity) {
	for range dialRounds {
		c, err := openSystemTables(ctx, a.Address, o.Connection)
		if err != nil {
			return
		}
		server, err := topology.ReadServer(ctx, c)
		a.mu.Lock()
		if err == nil && !slices.Contains(a.servers, server.Name) && identity.Prove(ctx, c) == nil && a.Prove(ctx, c, cluster) == nil {
			a.servers = append(a.servers, server.Name)
		}
		a.mu.Unlock()
		c.conn.Close()
	}
}
