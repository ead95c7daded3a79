package topology

import (
	"net"
	"slices"
	"strings"
)

// PortRule moves listed replicas to another port: a cluster usually lists the
// plain port also where clients use TLS. The zero value moves none.
type PortRule struct {
	// From is empty for any port.
	From, To string
}

func (p PortRule) apply(hostPort string) string {
	host, port, _ := net.SplitHostPort(hostPort)
	if p.To == "" || p.From != "" && p.From != port {
		return hostPort
	}
	return net.JoinHostPort(host, p.To)
}

// TLSNames maps the addresses of replicas to the names that their certificates must hold, where those are given.
func (c Cluster) TLSNames() map[string]string {
	names := map[string]string{}
	for _, shard := range c.Shards {
		for _, replica := range shard.Replicas {
			if replica.TLSName != "" {
				names[replica.Address] = replica.TLSName
			}
		}
	}
	return names
}

// TLSNames is Cluster.TLSNames for addresses that are dialled before the cluster is known.
func (o Options) TLSNames(addresses []string) map[string]string {
	return o.Standalone(addresses).TLSNames()
}

// ruleLeadingTo returns the first rule that has replicas dialled at address.
func (o Options) ruleLeadingTo(address string) (HostRule, bool) {
	host, port, _ := net.SplitHostPort(address)
	at := slices.IndexFunc(o.Hosts, func(h HostRule) bool {
		listed, suffixed := strings.CutSuffix(strings.ToLower(host), strings.ToLower(h.Suffix))
		return strings.EqualFold(h.Address, address) || strings.EqualFold(h.Address, host) ||
			h.Suffix != "" && suffixed && h.matches(net.JoinHostPort(listed, port))
	})
	if at < 0 {
		return HostRule{}, false
	}
	return o.Hosts[at], true
}
