package dataset

import (
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	eventUsers  = 5_000_000
	eventLayout = "PARTITION BY toYYYYMM(event_time) ORDER BY (user_id, event_time)"
	wideColumns = 200
)

// Events returns generated web events of about 420 bytes: the benchmark's
// reference workload. event_id counts from 0, and a seed always gives the same
// records, whatever their number.
func Events(seed uint64, rows int) Dataset {
	return generate("events", eventLayout, rows, generator{seed: seed, fields: eventFields()})
}

// Wide returns events with more columns of mixed types, 200 in all. Every cell is
// filled, but for a tenth of those that are Nullable.
func Wide(seed uint64, rows int) Dataset {
	return generate("wide", eventLayout, rows, generator{seed: seed, fields: widen(eventFields())})
}

func widen(fields []field) []field {
	more := attributeFields()
	for i := 0; len(fields) < wideColumns; i++ {
		f := more[i%len(more)]
		f.name += "_" + strconv.Itoa(len(fields)+1)
		fields = append(fields, f)
	}
	return fields
}

func eventFields() []field {
	start := time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC).UnixMilli()
	return []field{
		{"event_id", "UInt64", kindUnsigned, func(_ *rand.Rand, id int) value { return value{number: int64(id)} }},
		{"event_time", "DateTime64(3)", kindTime, func(r *rand.Rand, id int) value { return value{number: start + int64(id+r.IntN(2000))} }},
		{"tenant_id", "UInt32", kindUnsigned, between(1, 2000)},
		{"user_id", "UInt64", kindUnsigned, between(1, eventUsers)},
		{"session_id", "UUID", kindUUID, drawUUID},
		{"event", "LowCardinality(String)", kindText, oneOf("page_view", "click", "scroll", "search", "add_to_cart", "checkout", "purchase", "sign_in")},
		{"country", "LowCardinality(String)", kindText, oneOf("US", "DE", "GB", "FR", "IN", "BR", "JP", "CA", "AU", "NL", "ES", "MX")},
		{"device", "LowCardinality(String)", kindText, oneOf("desktop", "mobile", "tablet")},
		{"url", "String", kindText, drawURL},
		{"user_agent", "String", kindText, oneOf(
			"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/141.0.0.0",
			"Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) Mobile Safari/604.1",
			"Mozilla/5.0 (X11; Ubuntu; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143",
		)},
		{"status", "UInt16", kindUnsigned, func(r *rand.Rand, _ int) value {
			return value{number: pick[int64](r, 200, 200, 200, 200, 200, 302, 404, 500)}
		}},
		{"duration_ms", "UInt32", kindUnsigned, between(0, 4999)},
		{"amount", "Float64", kindFloat, func(r *rand.Rand, _ int) value { return value{number: r.Int64N(500)*100 + r.Int64N(100)} }},
		{"tags", "Array(String)", kindList, drawTags},
	}
}

func attributeFields() []field {
	label := func(r *rand.Rand, _ int) value {
		return value{text: "item-" + strconv.FormatUint(r.Uint64N(1<<30), 36)}
	}
	mostly := func(draw func(*rand.Rand, int) value) func(*rand.Rand, int) value {
		return func(r *rand.Rand, id int) value {
			if r.IntN(10) == 0 {
				return value{null: true}
			}
			return draw(r, id)
		}
	}
	return []field{
		{"count", "UInt32", kindUnsigned, between(0, 99_999)},
		{"label", "String", kindText, label},
		{"score", "Float64", kindFloat, between(0, 999_999)},
		{"state", "LowCardinality(String)", kindText, oneOf("active", "pending", "closed", "blocked", "trial")},
		{"delta", "Int32", kindSigned, between(-5000, 5000)},
		{"flag", "Bool", kindBool, between(0, 1)},
		{"ref", "UInt64", kindUnsigned, between(1, 1<<40)},
		{"note", "Nullable(String)", kindText, mostly(label)},
		{"level", "UInt8", kindUnsigned, between(0, 100)},
		{"price", "Decimal(18, 2)", kindDecimal, between(0, 9_999_999)},
		{"region", "LowCardinality(String)", kindText, oneOf("eu-west", "eu-north", "us-east", "us-west", "ap-south", "sa-east")},
		{"seen", "DateTime64(3)", kindTime, between(1_700_000_000_000, 1_770_000_000_000)},
		{"balance", "Nullable(Int64)", kindSigned, mostly(between(-1_000_000, 1_000_000))},
		{"day", "Date", kindDate, between(19_000, 20_500)},
		{"port", "UInt16", kindUnsigned, between(0, 65_535)},
		{"groups", "Array(String)", kindList, drawTags},
	}
}

func drawURL(r *rand.Rand, _ int) value {
	section := pick(r, "electronics", "home-garden", "books", "sportswear", "groceries", "toys-games")
	return value{text: "https://shop.example.com/" + section + "/item-" + strconv.Itoa(r.IntN(1_000_000)) +
		"?ref=" + pick(r, "newsletter", "search", "homepage", "partner")}
}

func drawTags(r *rand.Rand, _ int) value {
	return value{list: []string{pick(r, "new", "returning", "member", "guest"), pick(r, "promo", "organic", "paid", "email", "beta")}}
}
