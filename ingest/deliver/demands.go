package deliver

import "github.com/chute-ingest/chute/internal/clickhouse/pinned"

// Demands are what inserts into a shard ask of its replicas.
type Demands struct {
	// Pinned are the settings of an INSERT.
	Pinned map[string]string
	// Quorum is how many replicas of a replicated table must be active.
	Quorum int
	quorum string
}

// Demands says what a new block would ask for.
func (o Options) Demands() Demands {
	setting, copies := o.quorum(&Block{Quorum: (&Shard{options: o}).UsesQuorum()})
	return Demands{Pinned: pinned.Settings("token", setting), Quorum: copies, quorum: setting}
}
