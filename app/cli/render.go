package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/app/render"
	"github.com/chute-ingest/chute/app/setup"
	"github.com/chute-ingest/chute/internal/terminal"
	"github.com/chute-ingest/chute/topology/catalog"
)

// defaultCluster names a cluster that no server can be asked about.
const defaultCluster = "main"

type renderFlags struct {
	cluster, readCluster, node string
	internalReplication        bool
}

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render",
		Short: "Print remote_servers, with a cluster of the read replicas, and the macros",
		Long: `Print remote_servers, with a cluster of the read replicas, and the macros.

With topology.shards no server is asked. Otherwise the cluster is read from
clickhouse.addresses, and each node keeps the macros that it has.`,
		Example: `  chute render --config chute.yaml > remote_servers.xml
  chute render --config chute.yaml --node ch-node-01 > cluster.xml`,
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	var f renderFlags
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "the cluster's `name` (default: that of the tables; with topology.shards, broadcast or \""+defaultCluster+"\")")
	cmd.Flags().StringVar(&f.readCluster, "read-cluster", "", "the read cluster's `name` (default: the cluster's, with _read)")
	cmd.Flags().StringVar(&f.node, "node", "", "print the whole file of the node at this `host` or host:port, with its macros")
	cmd.Flags().BoolVar(&f.internalReplication, "internal-replication", true, "with topology.shards: set to false for tables that are not replicated")
	cmd.RunE = action(func(cmd *cobra.Command) error {
		pipelines, err := loadPipelines(*path)
		if err != nil {
			return err
		}
		layout, err := f.layout(cmd.Context(), pipelines)
		if err != nil {
			return err
		}
		for _, note := range layout.Notes {
			cmd.PrintErrln("note:", terminal.Safe(note))
		}
		if f.node != "" {
			return layout.WriteNode(cmd.OutOrStdout(), f.node)
		}
		return layout.Write(cmd.OutOrStdout())
	})
	return cmd
}

func (f renderFlags) layout(ctx context.Context, pipelines []setup.Pipeline) (*render.Layout, error) {
	cfg, name := pipelines[0].Config, f.cluster
	if len(cfg.Topology.Shards) > 0 {
		for _, p := range pipelines {
			name = cmp.Or(name, p.Own.Broadcast)
		}
		cluster, err := cfg.Topology.Declared(cmp.Or(name, defaultCluster))
		if err != nil {
			return nil, err
		}
		for i := range cluster.Shards {
			cluster.Shards[i].InternalReplication = f.internalReplication
		}
		return render.NewLayout(cluster, f.readCluster, nil)
	}
	if name == "" {
		var err error
		if name, err = tablesCluster(ctx, pipelines); err != nil {
			return nil, err
		}
	}
	source := render.Source{Addresses: cfg.ClickHouse.Addresses, Connection: pipelines[0].Connection(), Topology: cfg.Topology}
	return render.Discover(ctx, source, name, f.readCluster)
}

// tablesCluster returns the one cluster that the pipelines' tables belong to.
func tablesCluster(ctx context.Context, pipelines []setup.Pipeline) (string, error) {
	var names []string
	cause := errors.New("no table is Distributed or broadcast")
	for _, p := range pipelines {
		in, err := catalog.Inspect(ctx, p.Discovery())
		switch {
		case err != nil:
			return "", err
		case len(in.Cluster.Shards) == 0:
			cause = in.Nodes[0].Unfit
		case in.InCluster && !slices.Contains(names, in.Cluster.Name):
			names = append(names, in.Cluster.Name)
		}
	}
	switch len(names) {
	case 0:
		return "", fmt.Errorf("cannot find the cluster; name it with --cluster, or list its nodes in topology.shards: %w", cause)
	case 1:
		return names[0], nil
	default:
		return "", fmt.Errorf("the tables belong to the clusters %s: choose one with --cluster", strings.Join(names, ", "))
	}
}
