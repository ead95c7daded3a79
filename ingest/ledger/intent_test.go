package ledger

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// stored is format version 1 as brokers hold it. It may never change: every later release must read it.
const stored = "chute:1:AQIDAAAAAAAAAAAAAAAAAAwCBAAAAAAAAAAAAAAAAAAAAAUAAAAAAAAAAAAAAAAAAAAGBwAAAAAAAAAAAAAAAAAA6KfX5-kx_u36zsr-vu8BAwUA0g_oB4CAgICAIAQC6AcDhZsEAQ"

func sample() *Metadata {
	m := &Metadata{
		TopicID: [16]byte{1, 2, 3}, LatestBelow: 12, Done: []ID{{4}, {5}},
		Open: &Intent{
			Batch: Batch{
				ID: ID{6, 7}, Time: time.UnixMilli(1712030340072), Fingerprint: 0xfeedfacecafebeef, LettersPending: true,
				Shards: []Shard{{Weight: 1, Pending: true}, {Weight: 0}, {Weight: 500, Quorum: true}},
			},
			Range: Range{Start: 1000, End: 1 << 40, LeaderEpoch: 3},
		},
	}
	for _, offset := range []int64{1000, 1001, 1002, 70000} {
		m.Open.Range.Refused.Add(offset)
	}
	return m
}

func TestVersionOneStaysAsItIs(t *testing.T) {
	if text, err := sample().Encode(); text != stored || err != nil {
		t.Errorf("encoded as %q, %v", text, err)
	}
	if m, err := Decode(stored); !reflect.DeepEqual(m, sample()) || err != nil {
		t.Errorf("decoded as %+v, %v", m, err)
	}
}

func TestAnyMetadataSurvivesEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &Metadata{TopicID: NewID(), LatestBelow: rapid.Int32Min(0).Draw(t, "latest")}
		for range rapid.IntRange(0, 20).Draw(t, "done") {
			m.Done = append(m.Done, NewID())
		}
		if rapid.Bool().Draw(t, "open") {
			m.Open = &Intent{Batch: Batch{
				ID: NewID(), Time: time.UnixMilli(rapid.Int64Range(0, 1<<45).Draw(t, "time")),
				Fingerprint: rapid.Uint64().Draw(t, "fingerprint"), LettersPending: rapid.Bool().Draw(t, "letters"),
				Shards: rapid.SliceOfN(rapid.Make[Shard](), 1, 100).Draw(t, "shards"),
			}}
			r := &m.Open.Range
			r.Start, r.LeaderEpoch = rapid.Int64Range(0, 1<<62).Draw(t, "start"), rapid.Int32Min(-1).Draw(t, "epoch")
			r.End = r.Start
			for _, gap := range rapid.SliceOf(rapid.Int64Range(0, 1000)).Draw(t, "gaps") {
				r.Refused.Add(r.End + gap)
				r.End += gap + 1
			}
		}
		text, err := m.Encode()
		if err != nil {
			t.Fatal(err)
		}
		if back, err := Decode(text); err != nil || !reflect.DeepEqual(back, m) {
			t.Fatalf("got %+v, %v", back, err)
		}
	})
}

func TestAFullSetOfRefusalsFitsWithAThousandShards(t *testing.T) {
	m := &Metadata{Done: make([]ID, 24), Open: &Intent{Range: Range{Start: 1 << 50, End: math.MaxInt64}}}
	m.Open.Batch.Time = time.Now()
	for range 1000 {
		m.Open.Batch.Shards = append(m.Open.Batch.Shards, Shard{Weight: 31, Pending: true, Quorum: true})
	}
	refused, offset := &m.Open.Range.Refused, int64(1<<50)
	for refused.Add(offset) {
		offset += 2
	}
	if refused.Contains(offset) || !refused.Contains(offset-2) || refused.Contains(offset-3) {
		t.Error("the set does not hold exactly what it accepted")
	}
	if _, err := m.Encode(); err != nil {
		t.Error(err)
	}
	m.Done = make([]ID, 200)
	if _, err := m.Encode(); err == nil {
		t.Error("encoded more than a broker stores")
	}
}

func TestARunOfRefusalsNeverFillsTheSet(t *testing.T) {
	var refused Offsets
	for offset := range int64(1_000_000) {
		if !refused.Add(offset) {
			t.Fatalf("full at %d", offset)
		}
	}
}

func TestForeignMetadataIsIgnoredAndUnreadableMetadataIsNot(t *testing.T) {
	for _, text := range []string{"", "kgo-1234", `{"chute":1}`} {
		if m, err := Decode(text); m != nil || err != nil {
			t.Errorf("%q: got %v, %v", text, m, err)
		}
	}
	for text, want := range map[string]string{
		"chute:2:AAAA":         `version "2"`,
		"chute:1:":             "damaged",
		"chute:1:!":            "damaged",
		stored[:len(stored)-4]: "damaged",
		stored + "AAAA":        "damaged",
	} {
		if _, err := Decode(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(stored)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Decode(text)
		if m == nil || err != nil || len(text) > maxText {
			return
		}
		again, err := m.Encode()
		if err != nil {
			t.Fatal(err)
		}
		if back, err := Decode(again); err != nil || !reflect.DeepEqual(back, m) {
			t.Fatalf("%+v came back as %+v, %v", m, back, err)
		}
	})
}

func TestInsertInAnyOrderGivesWhatAddDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		offsets := rapid.SliceOfDistinct(rapid.Int64Range(0, 300), rapid.ID).Draw(t, "offsets")
		var inserted, added Offsets
		for _, offset := range offsets {
			before := inserted
			if inserted.Insert(offset); before.Contains(offset) {
				t.Fatal("a copy has changed")
			}
		}
		for _, offset := range slices.Sorted(slices.Values(offsets)) {
			added.Add(offset)
		}
		if !reflect.DeepEqual(inserted, added) {
			t.Fatalf("got %v, want %v", inserted, added)
		}
	})
}
