// Package render writes ClickHouse's configuration for a cluster: remote_servers,
// with a second cluster of the read replicas, and each node's macros.
package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/chute-ingest/chute/topology"
)

// Layout is a cluster with its nodes' macros.
type Layout struct {
	Cluster topology.Cluster
	// ReadName is the name of the cluster of read replicas.
	ReadName string
	// Macros is by Replica.Host. It lacks a node whose macros are not known.
	Macros map[string]map[string]string
	// Notes are what the operator should know before using the files.
	Notes []string
}

// NewLayout completes the macros of the nodes in known, and never changes one:
// Keeper paths are made of them. A nil known stands for a cluster yet to be built.
func NewLayout(cluster topology.Cluster, readName string, known map[string]map[string]string) (*Layout, error) {
	l := &Layout{Cluster: cluster, ReadName: cmp.Or(readName, cluster.Name+"_read"), Macros: map[string]map[string]string{}}
	if err := cmp.Or(checkName("cluster", cluster.Name), checkName("cluster", l.ReadName)); err != nil {
		return nil, err
	}
	if l.ReadName == cluster.Name {
		return nil, fmt.Errorf("the read cluster needs another name than %q", cluster.Name)
	}
	var readerless []int
	for i, shardName := range shardNames(cluster, known) {
		shard := cluster.Shards[i]
		for _, replica := range shard.Replicas {
			own, found := known[replica.Host]
			if !found && known != nil {
				continue
			}
			l.Macros[replica.Host] = map[string]string{"shard": shardName, "replica": replicaName(shard, replica)}
			maps.Copy(l.Macros[replica.Host], own)
		}
		if !slices.ContainsFunc(shard.Replicas, isReader) {
			readerless = append(readerless, shard.Number)
		}
	}
	if len(readerless) > 0 {
		l.Notes = append(l.Notes, fmt.Sprintf("no replica has the read role in shards %v, so %s lists their write replicas: "+
			"a query must see every shard. Set topology.read_write_mod, or roles", readerless, l.ReadName))
	}
	return l, nil
}

// checkName refuses what cannot be an element's name, or a key of the server's configuration.
func checkName(kind, name string) error {
	if valid, _ := regexp.MatchString(`^[\pL_][\pL\pN_-]*$`, name); !valid {
		return fmt.Errorf("%q cannot name a %s in XML: use letters, digits, _ and -, and start with a letter", name, kind)
	}
	return nil
}

// shardNames gives a shard the {shard} macro that one of its nodes has, or else a free one.
func shardNames(cluster topology.Cluster, known map[string]map[string]string) []string {
	names := make([]string, len(cluster.Shards))
	for i, shard := range cluster.Shards {
		for _, replica := range shard.Replicas {
			names[i] = cmp.Or(names[i], known[replica.Host]["shard"])
		}
	}
	for i, shard := range cluster.Shards {
		for name := fmt.Sprintf("%02d", shard.Number); names[i] == ""; name += "b" {
			if !slices.Contains(names, name) {
				names[i] = name
			}
		}
	}
	return names
}

// replicaName is the host's, with the port where a shard has two nodes on one host.
func replicaName(shard topology.Shard, replica topology.Replica) string {
	host, port := hostAndPort(replica)
	if slices.ContainsFunc(shard.Replicas, func(other topology.Replica) bool {
		otherHost, otherPort := hostAndPort(other)
		return strings.EqualFold(otherHost, host) && otherPort != port
	}) {
		return host + "_" + port
	}
	return host
}

func hostAndPort(r topology.Replica) (host, port string) {
	host, port, _ = net.SplitHostPort(r.Host) // every Host has been joined from the two
	return host, port
}

func isReader(r topology.Replica) bool { return r.Role == topology.Read }

// Write writes one file for all nodes, with each node's macros in a comment.
func (l *Layout) Write(w io.Writer) error {
	var text strings.Builder
	l.writeClusters(&text)
	text.WriteString("\n  <!-- Each node's macros. With the node flag, chute render writes the whole file of one node.\n")
	for _, shard := range l.Cluster.Shards {
		for _, replica := range shard.Replicas {
			macros, err := l.macros(replica.Host)
			if err != nil {
				macros = "  (not known)\n"
			}
			// A comment may not hold two hyphens, and a host name may.
			text.WriteString(strings.ReplaceAll("\n  "+escape(replica.Host)+"\n"+macros, "--", "-&#45;"))
		}
	}
	_, err := io.WriteString(w, text.String()+"  -->\n</clickhouse>\n")
	return err
}

// WriteNode writes the file of the node with that host or address, which may lack the port.
func (l *Layout) WriteNode(w io.Writer, node string) error {
	var all, matches []string
	for _, shard := range l.Cluster.Shards {
		for _, replica := range shard.Replicas {
			host, _ := hostAndPort(replica)
			dialled, _, _ := net.SplitHostPort(replica.Address)
			all = append(all, replica.Host)
			if slices.ContainsFunc([]string{host, replica.Host, dialled, replica.Address}, func(name string) bool { return strings.EqualFold(name, node) }) {
				matches = append(matches, replica.Host)
			}
		}
	}
	if len(matches) == 0 {
		return fmt.Errorf("cluster %s has no node %q: its nodes are %s", l.Cluster.Name, node, strings.Join(all, ", "))
	}
	if len(matches) > 1 {
		return fmt.Errorf("%q may be any of %s: add the port", node, strings.Join(matches, ", "))
	}
	macros, err := l.macros(matches[0])
	if err != nil {
		return err
	}
	var text strings.Builder
	l.writeClusters(&text)
	_, err = io.WriteString(w, text.String()+macros+"</clickhouse>\n")
	return err
}

func (l *Layout) macros(host string) (string, error) {
	macros, known := l.Macros[host]
	if !known {
		return "", fmt.Errorf("the macros of %s are not known, as it did not answer", host)
	}
	text := "  <macros>\n"
	for _, name := range slices.Sorted(maps.Keys(macros)) {
		if err := checkName("macro", name); err != nil {
			return "", err
		}
		text += fmt.Sprintf("    <%[1]s>%[2]s</%[1]s>\n", name, escape(macros[name]))
	}
	return text + "  </macros>\n", nil
}

func (l *Layout) writeClusters(text *strings.Builder) {
	fmt.Fprintf(text, "<clickhouse>\n  <remote_servers>\n    <%s>\n", l.Cluster.Name)
	for _, shard := range l.Cluster.Shards {
		l.writeShard(text, shard)
	}
	fmt.Fprintf(text, "    </%s>\n    <!-- The same shards and weights, with the read replicas alone. For queries only. -->\n    <%s>\n", l.Cluster.Name, l.ReadName)
	for _, shard := range l.Cluster.Shards {
		if slices.ContainsFunc(shard.Replicas, isReader) {
			shard.Replicas = slices.DeleteFunc(slices.Clone(shard.Replicas), func(r topology.Replica) bool { return !isReader(r) })
		} else {
			fmt.Fprintf(text, "      <!-- Shard %d has no read replica, so its write replicas answer. -->\n", shard.Number)
		}
		l.writeShard(text, shard)
	}
	fmt.Fprintf(text, "    </%s>\n  </remote_servers>\n", l.ReadName)
}

func (l *Layout) writeShard(text *strings.Builder, shard topology.Shard) {
	secure := ""
	if l.Cluster.Secure {
		secure = "<secure>1</secure>"
	}
	fmt.Fprintf(text, "      <shard>\n        <weight>%d</weight>\n        <internal_replication>%t</internal_replication>\n", shard.Weight, shard.InternalReplication)
	for _, replica := range shard.Replicas {
		host, port := hostAndPort(replica)
		fmt.Fprintf(text, "        <replica><host>%s</host><port>%s</port>%s</replica>\n", escape(host), escape(port), secure)
	}
	text.WriteString("      </shard>\n")
}

func escape(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder does not fail
	return escaped.String()
}
