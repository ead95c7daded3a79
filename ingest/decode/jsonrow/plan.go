package jsonrow

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/chute-ingest/chute/batcher/column"
	"github.com/chute-ingest/chute/ingest/decode/format"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// group is the columns that one object fills: those of a row, or of a named Tuple.
type group struct {
	top     node
	targets []*target
	// standbys are the targets that may find their value in a second place.
	standbys []*target
	row      uint64 // counts the objects, the one being read included
	filled   int    // how many targets that one has filled
}

// target is a column and what is needed to read its values.
type target struct {
	column *column.Column
	group  *group // nil for the items of an array, a map or an unnamed tuple
	row    uint64 // of the group: the last that the column has

	// isFractional says that the numbers are likely to have a point.
	isString, isFractional bool

	items     []*target // parallel to the column's Elems
	itemSize  int
	named     *group    // reads a named Tuple from an object
	document  *document // reads a JSON
	inVariant bool

	// Where the value is if the field of the column's very name does not come.
	standbyRow uint64
	standbyPos int

	_ cpu.CacheLinePad // from another core's, which is written for every row too
}

// node is a place in a record that columns read, or read below.
type node struct {
	only     *target // set if there is nothing else to do here
	targets  []*target
	standbys []*target
	// holdsRows marks the end of the root path.
	holdsRows bool

	name   string // for messages
	keys   *keyTable
	items  []item // by rising index
	strict bool   // a path leads below, so a plain value here is a fault

	// watched says that a key which no column wants is reported, after prefix.
	watched bool
	prefix  string
}

type item struct {
	index int
	node  *node
}

func (g *group) add(c *column.Column, path []string) *target {
	t := newTarget(c)
	t.group = g
	g.targets = append(g.targets, t)
	n := g.top.descend(path, true)
	n.targets = append(n.targets, t)
	n.settle()
	return t
}

// addStandbys lets a column named a.b that reads the field "a.b" also find its
// value in {"a": {"b": ...}}, as it would on the server.
func (g *group) addStandbys(fields []format.Field) {
	for i, f := range fields {
		if len(f.Path) == 1 && f.Path[0] == f.Column.Name && strings.Contains(f.Path[0], ".") {
			n := g.top.descend(strings.Split(f.Path[0], "."), false)
			n.standbys, g.standbys = append(n.standbys, g.targets[i]), append(g.standbys, g.targets[i])
			n.settle()
		}
	}
}

func newTarget(c *column.Column) *target {
	t := &target{column: c, isString: c.Kind() == chtype.String}
	t.isFractional = slices.Contains([]chtype.Kind{chtype.Float32, chtype.Float64, chtype.BFloat16, chtype.Decimal}, c.Kind())
	if c.Kind() == chtype.JSON {
		t.document = newDocument(c)
	}
	names := c.Type.Unwrap().Names
	if c.Kind() == chtype.Tuple && names != nil {
		t.named = &group{}
	}
	for i, elem := range c.Elems() {
		t.itemSize += elem.ZeroSize()
		if t.named != nil {
			t.items = append(t.items, t.named.add(elem, names[i:i+1]))
		} else {
			t.items = append(t.items, newTarget(elem))
			t.items[i].inVariant = c.Kind() == chtype.Variant
		}
	}
	return t
}

// descend returns the node at path, making those that are missing.
func (n *node) descend(path []string, strict bool) *node {
	for depth, step := range path {
		if n.keys == nil {
			n.keys = newKeyTable()
		}
		n.strict = n.strict || strict
		n.settle()
		k := n.keys.find([]byte(step))
		if k == nil {
			k = n.keys.addWanted(step, &node{name: "field " + strconv.Quote(strings.Join(path[:depth+1], "."))})
			if index, err := strconv.Atoi(step); err == nil && index >= 0 && strconv.Itoa(index) == step {
				n.items = append(n.items, item{index, k.node})
				slices.SortFunc(n.items, func(a, b item) int { return a.index - b.index })
			}
		}
		n = k.node
	}
	return n
}

// watch marks the places at and below n where a field can be lost.
func (n *node) watch(prefix string) {
	if len(n.targets) == 1 && n.keys == nil {
		n.targets[0].watch(prefix)
	}
	if len(n.targets) > 0 || n.keys == nil {
		return
	}
	n.watched, n.prefix = true, prefix
	for _, k := range n.keys.slots {
		if k != nil {
			k.node.watch(prefix + k.name + ".")
		}
	}
}

func (t *target) watch(prefix string) {
	if t.inVariant { // which may try a member and then drop it
		return
	}
	if t.named != nil {
		t.named.top.watch(prefix)
		return
	}
	for _, inner := range t.items {
		inner.watch(prefix)
	}
}

func (n *node) settle() {
	n.only = nil
	if len(n.targets) == 1 && n.keys == nil && n.standbys == nil {
		n.only = n.targets[0]
	}
}
