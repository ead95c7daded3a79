package catalog

import (
	"fmt"
	"slices"

	"github.com/ClickHouse/ch-go/proto"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// OldestVersion is the first release that is known to recognise every retried insert.
func OldestVersion() chconn.Version { return chconn.Version{Year: 24, Month: 8} }

// checkVersion refuses a server that would lose, double or garble rows.
func (n *node) checkVersion(atLeastOnce bool) error {
	if !n.version.Before(OldestVersion()) {
		return nil
	}
	tooOld := fmt.Sprintf("%s runs ClickHouse %s", n.address, n.version)
	if !atLeastOnce {
		return refuse("%s, which can store a retried insert twice, or drop a view's rows as duplicates: upgrade to %s or later, "+
			"or accept doubled rows with delivery: at_least_once", tooOld, OldestVersion())
	}
	for _, c := range n.columns {
		if t, err := chtype.Parse(c.typ); err == nil && t.Contains(chtype.Variant, chtype.Dynamic) {
			return refuse("%s, which cannot take the type %s of the column %s from chute: upgrade to %s or later", tooOld, c.typ, chsql.Identifier(c.name), OldestVersion())
		}
	}
	return nil
}

// blameVersion turns a query that an old server does not understand into a refusal.
func blameVersion(version chconn.Version, err error) error {
	code := proto.Error(chconn.Code(err))
	if version.Before(OldestVersion()) && (code == proto.ErrUnknownIdentifier || code == proto.ErrUnknownFunction) {
		return refuse("ClickHouse %s cannot describe its tables and clusters to chute: upgrade to %s or later (%w)", version, OldestVersion(), err)
	}
	return err
}

// checkViews refuses replicas on which a view gives one insert different tokens, so that a
// retry on the other would double its target. The token holds the view's UUID, or since 25.8 its name.
func (s shard) checkViews() error {
	first := s.nodes[0]
	byUUID := slices.IndexFunc(s.nodes, func(n *node) bool { return n.version.Before(chconn.Version{Year: 25, Month: 8}) })
	for _, n := range s.nodes[1:] {
		for _, v := range slices.Concat(first.views, n.views) {
			ours, theirs := first.viewNamed(v.name), n.viewNamed(v.name)
			switch {
			case ours == nil || theirs == nil:
				return fmt.Errorf("the replicas of shard %d have different views: %s is on only one of %s and %s", s.Number, v.name, first.address, n.address)
			case byUUID >= 0 && ours.uuid != theirs.uuid:
				return refuse("the view %s has different UUIDs on %s and %s, so on ClickHouse %s a retry on the other replica would double %s: "+
					"drop the view and create it again ON CLUSTER, or with the same UUID clause on every replica", v.name, first.address, n.address, s.nodes[byUUID].version, v.target)
			}
		}
	}
	return nil
}

func (n *node) viewNamed(name chsql.Table) *view {
	if i := slices.IndexFunc(n.views, func(v view) bool { return v.name == name }); i >= 0 {
		return &n.views[i]
	}
	return nil
}
