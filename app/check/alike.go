package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
	"github.com/chute-ingest/chute/sharding"
)

const trialRows = 2000

// placeAlike reports whether two keys of one shape put equal values on one shard.
// Where the types differ, that depends on the function, on the signs of the values
// and on the weights, so it is found by trial.
func placeAlike(a, b keyForm, weights []uint32) bool {
	sameTypes := true
	texts := make([][]string, len(a.columns))
	for i := range a.columns {
		ours, theirs := a.columns[i].Type.Unwrap(), b.columns[i].Type.Unwrap()
		if ours.String() == theirs.String() {
			texts[i] = append(commonTexts(ours, theirs), "")
			continue
		}
		if sameTypes, texts[i] = false, commonTexts(ours, theirs); len(texts[i]) == 0 {
			return false
		}
	}
	if sameTypes {
		return true
	}
	ours, ourErr := a.place(texts, weights)
	theirs, theirErr := b.place(texts, weights)
	return ourErr == nil && theirErr == nil && slices.Equal(ours, theirs)
}

// commonTexts returns values that both types hold, and that a join takes as equal.
func commonTexts(a, b *chtype.Type) (texts []string) {
	isEnum := func(t *chtype.Type) bool { return t.Members != nil }
	if a.Kind != b.Kind && (!a.Kind.IsInteger() || !b.Kind.IsInteger()) && (!isEnum(a) || !isEnum(b)) || len(a.Elems) > 0 {
		return nil
	}
	ours, ourErr := column.New(column.Spec{Type: a})
	theirs, theirErr := column.New(column.Spec{Type: b})
	if ourErr != nil || theirErr != nil {
		return nil
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range trialRows {
		number := int64(random.Uint64()) >> random.IntN(64)
		text := strconv.FormatInt(number, 10)
		switch {
		case isEnum(a):
			text = a.Members[i%len(a.Members)].Name
		case a.Kind == chtype.DateTime || a.Kind == chtype.DateTime64:
			text = time.Unix(random.Int64N(1<<31), 0).UTC().Format(time.RFC3339)
		case i%4 == 0:
			text = strconv.FormatUint(uint64(number), 10)
		}
		if ours.AppendText([]byte(text)) == nil && theirs.AppendText([]byte(text)) == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

// place returns the shards of made-up rows, whose columns take the given texts in
// turn. An empty text stands for the type's zero.
func (f keyForm) place(texts [][]string, weights []uint32) ([]uint16, error) {
	specs := make([]column.Spec, len(f.columns))
	for i, c := range f.columns {
		specs[i] = column.Spec{Name: c.Name, Type: c.Type, Zone: f.table.Zone}
	}
	block, err := column.NewBlock(specs)
	if err != nil {
		return nil, err
	}
	for i, c := range block.Columns {
		for row := range trialRows {
			if text := texts[i][(row+i)%len(texts[i])]; text == "" {
				c.AppendZero()
			} else if err := c.AppendText([]byte(text)); err != nil {
				return nil, fmt.Errorf("column %s: %w", c.Name, err)
			}
		}
	}
	key, err := sharding.Compile(f.sql, f.table)
	if err != nil {
		return nil, err
	}
	router, err := key.NewRouter(specs)
	if err != nil {
		return nil, err
	}
	slots, err := sharding.NewSlots(weights)
	if err != nil {
		return nil, err
	}
	shards := make([]uint16, trialRows)
	for _, failure := range router.Route(block, nil, time.Time{}, slots, shards) {
		shards[failure.Row] = 0
	}
	return shards, nil
}
