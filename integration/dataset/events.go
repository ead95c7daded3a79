package dataset

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const eventUsers = 5_000_000

// Events returns generated web events of about 420 bytes: the benchmark's
// reference workload. event_id counts from 0, and a seed always gives the same
// records, whatever their number.
func Events(seed uint64, rows int) Dataset {
	return Dataset{
		Name: "events",
		Columns: []Column{
			{Name: "event_id", Type: "UInt64"},
			{Name: "event_time", Type: "DateTime64(3)"},
			{Name: "tenant_id", Type: "UInt32"},
			{Name: "user_id", Type: "UInt64"},
			{Name: "session_id", Type: "UUID"},
			{Name: "event", Type: "LowCardinality(String)"},
			{Name: "country", Type: "LowCardinality(String)"},
			{Name: "device", Type: "LowCardinality(String)"},
			{Name: "url", Type: "String"},
			{Name: "user_agent", Type: "String"},
			{Name: "status", Type: "UInt16"},
			{Name: "duration_ms", Type: "UInt32"},
			{Name: "amount", Type: "Float64"},
			{Name: "tags", Type: "Array(String)"},
		},
		Layout: "PARTITION BY toYYYYMM(event_time) ORDER BY (user_id, event_time)",
		Rows:   rows,
		Records: func(yield func([]byte) bool) {
			random := rand.New(rand.NewPCG(seed, 0))
			for id := range rows {
				if !yield(event(random, id)) {
					return
				}
			}
		},
	}
}

func event(r *rand.Rand, id int) []byte {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	at := time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC).Add(time.Duration(id+r.IntN(2000)) * time.Millisecond)
	return fmt.Appendf(make([]byte, 0, 448),
		`{"event_id":%d,"event_time":"%s","tenant_id":%d,"user_id":%d,"session_id":"%08x-%04x-4%03x-a%03x-%012x",`+
			`"event":"%s","country":"%s","device":"%s","url":"https://shop.example.com/%s/item-%d?ref=%s",`+
			`"user_agent":"%s","status":%s,"duration_ms":%d,"amount":%d.%02d,"tags":["%s","%s"]}`,
		id, at.Format("2006-01-02 15:04:05.000"), 1+r.IntN(2000), 1+r.IntN(eventUsers),
		r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Uint64N(1<<48),
		pick("page_view", "click", "scroll", "search", "add_to_cart", "checkout", "purchase", "sign_in"),
		pick("US", "DE", "GB", "FR", "IN", "BR", "JP", "CA", "AU", "NL", "ES", "MX"),
		pick("desktop", "mobile", "tablet"),
		pick("electronics", "home-garden", "books", "sportswear", "groceries", "toys-games"),
		r.IntN(1_000_000),
		pick("newsletter", "search", "homepage", "partner"),
		pick(
			"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/141.0.0.0",
			"Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) Mobile Safari/604.1",
			"Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143",
		),
		pick("200", "200", "200", "200", "200", "302", "404", "500"),
		r.IntN(5000), r.IntN(500), r.IntN(100),
		pick("new", "returning", "member", "guest"),
		pick("promo", "organic", "paid", "email", "beta"),
	)
}
