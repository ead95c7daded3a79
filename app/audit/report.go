package audit

import (
	"cmp"
	"slices"
)

// Report is the result of an audit. It holds no value of any row.
type Report struct {
	// OK is false after a fault, and when the audit is inconclusive.
	OK bool `json:"ok"`
	// Inconclusive says why an audit that has found no fault does not vouch for the table.
	Inconclusive string `json:"inconclusive,omitempty"`

	Pipeline string `json:"pipeline"`
	Table    string `json:"table"`
	Key      string `json:"key,omitempty"`

	// PlacementUnchecked and RecordsUnchecked say why a question has no answer.
	PlacementUnchecked string   `json:"placement_unchecked,omitempty"`
	Misplaced          int64    `json:"misplaced"`
	Shards             []*Shard `json:"shards"`

	RecordsUnchecked string       `json:"records_unchecked,omitempty"`
	Records          Counts       `json:"records"`
	Partitions       []*Partition `json:"partitions"`

	Notes []string `json:"notes"`
}

// Shard is what one shard holds.
type Shard struct {
	Number    int     `json:"shard"`
	Replica   string  `json:"replica"`
	Rows      int64   `json:"rows"`
	Misplaced int64   `json:"misplaced"`
	Examples  []Stray `json:"examples,omitempty"`
}

// Stray is a misplaced row: a condition that finds it, and the shard where it belongs.
type Stray struct {
	Row   string `json:"row"`
	Shard int    `json:"belongs_on"`
}

// Partition is what became of a partition's offsets from From to To, both included.
type Partition struct {
	Topic  string `json:"topic"`
	Number int32  `json:"partition"`
	// Shard is set for a broadcast table, of which each shard must hold every record.
	Shard int   `json:"shard,omitempty"`
	From  int64 `json:"from"`
	To    int64 `json:"to"`
	Counts
	Examples []Stretch `json:"examples,omitempty"`
}

// Counts are of offsets. Each is in one of them; docs/audit.md says which.
type Counts struct {
	Stored       int64 `json:"stored"`
	Missing      int64 `json:"missing"`
	Doubled      int64 `json:"doubled"`
	NoRecord     int64 `json:"no_record"`
	Tombstones   int64 `json:"tombstones"`
	Filtered     int64 `json:"filtered"`
	DeadLettered int64 `json:"dead_lettered"`
	Pending      int64 `json:"pending"`
	Unknowable   int64 `json:"unknowable"`
	Repeated     int64 `json:"repeated"`
	Earlier      int64 `json:"earlier"`
	Unexamined   int64 `json:"unexamined"`
}

// count is one of the Counts, with its meaning.
type count struct {
	n       *int64
	meaning string
}

func (c *Counts) each() []count {
	return []count{
		{&c.Stored, "stored"},
		{&c.Missing, "missing"},
		{&c.Doubled, "doubled"},
		{&c.NoRecord, "without a record: transaction markers, aborted or compacted"},
		{&c.Tombstones, "tombstones"},
		{&c.Filtered, "filtered, or without rows"},
		{&c.DeadLettered, "dead-lettered"},
		{&c.Pending, "not committed yet"},
		{&c.Unknowable, "absent for a reason that cannot be known: past Kafka's retention or the table's TTL"},
		{&c.Repeated, "with several rows, where Kafka cannot say how many are due"},
		{&c.Earlier, "in Kafka before the table's first row, and not judged; --from-offset 0 judges them"},
		{&c.Unexamined, "in stretches that differ from Kafka, and not examined: narrow the audit, or raise --max-lookups"},
	}
}

func (c *Counts) ok() bool { return c.Missing+c.Doubled+c.Unexamined == 0 }

// undecided counts the offsets that may or may not be in order.
func (c *Counts) undecided() int64 { return c.Unknowable + c.Repeated }

func (c *Counts) add(other Counts) {
	more := other.each()
	for i, own := range c.each() {
		*own.n += *more[i].n
	}
}

// Fault says what is wrong with an offset.
type Fault string

// The faults. Unreadable is a missing record that the pipeline would refuse, and
// that has no dead letter. Repeated is only a suspicion.
const (
	Missing    Fault = "missing"
	Unreadable Fault = "unreadable"
	Doubled    Fault = "doubled"
	Repeated   Fault = "repeated"
)

// Stretch is neighbouring offsets with the same fault, each with so many rows where so many are due.
type Stretch struct {
	Fault Fault `json:"fault"`
	From  int64 `json:"from"`
	To    int64 `json:"to"`
	Rows  int64 `json:"rows"`
	Due   int64 `json:"due"`
}

// remember extends an example, or keeps a new one while its fault has fewer than limit.
func (p *Partition) remember(run Stretch, limit int) {
	for i := range p.Examples {
		known := &p.Examples[i]
		if known.Fault != run.Fault {
			continue
		}
		if limit--; known.Rows == run.Rows && known.Due == run.Due && (known.To+1 == run.From || run.To+1 == known.From) {
			known.From, known.To = min(known.From, run.From), max(known.To, run.To)
			return
		}
	}
	if limit > 0 {
		p.Examples = append(p.Examples, run)
	}
}

func (r *Report) sumUp() {
	for _, shard := range r.Shards {
		r.Misplaced += shard.Misplaced
	}
	for _, p := range r.Partitions {
		r.Records.add(p.Counts)
		slices.SortFunc(p.Examples, func(a, b Stretch) int { return cmp.Compare(a.From, b.From) })
	}
	if len(r.Partitions) > 0 && r.Records == (Counts{Earlier: r.Records.Earlier}) {
		r.RecordsUnchecked = "no row names a record in the range of the audit"
	}
	switch {
	case r.Misplaced > 0 || !r.Records.ok():
	case r.PlacementUnchecked != "" && r.RecordsUnchecked != "":
		r.Inconclusive = "neither placement nor records could be checked"
	case r.RecordsUnchecked != "" && r.Records.Earlier > 0:
		r.Inconclusive = "Kafka has records, and no row names one of them"
	case r.Records.undecided() > 0:
		r.Inconclusive = "some offsets cannot be judged: give --since a time after which neither records nor rows have expired"
	default:
		r.OK = true
	}
}
