package dataset

import (
	"math/rand/v2"
	"strconv"
)

// No tuning has looked at the shapes in this file. They show whether the speed carries over.

// Telemetry returns readings of devices, mostly signed numbers and floats, for a table sorted by text.
func Telemetry(seed uint64, rows int) Dataset {
	const start = 1_772_409_600_000
	fields := []field{
		{"device", "String", kindText, func(r *rand.Rand, _ int) value { return value{text: "sensor-" + strconv.Itoa(100_000+r.IntN(200_000))} }},
		{"site", "LowCardinality(String)", kindText, func(r *rand.Rand, _ int) value { return value{text: "plant-" + strconv.Itoa(r.IntN(400))} }},
		{"measured_at", "DateTime64(3)", kindTime, func(r *rand.Rand, id int) value { return value{number: start + int64(id/10+r.IntN(5000))} }},
		{"state", "Enum8('ok' = 1, 'warming_up' = 2, 'degraded' = 3, 'fault' = 4)", kindText, oneOf("ok", "ok", "ok", "ok", "warming_up", "degraded", "fault")},
		{"on_battery", "Bool", kindBool, between(0, 1)},
		{"rssi", "Int16", kindSigned, between(-120, -30)},
		{"drift_us", "Int32", kindSigned, between(-50_000, 50_000)},
		{"error_code", "Nullable(UInt16)", kindUnsigned, func(r *rand.Rand, _ int) value { return value{number: r.Int64N(900), null: r.IntN(20) > 0} }},
	}
	for _, name := range []string{"temperature", "humidity", "pressure", "voltage", "current", "vibration_x", "vibration_y", "vibration_z"} {
		fields = append(fields, field{name, "Float64", kindFloat, between(0, 120_000)})
	}
	return generate("telemetry", "PARTITION BY toDate(measured_at) ORDER BY (site, device, measured_at)", rows, generator{seed: seed, fields: fields})
}

// Orders returns payments with decimals, addresses and UUIDs, for a table whose ORDER BY
// holds an expression, so that the server must sort.
func Orders(seed uint64, rows int) Dataset {
	const start = 1_772_409_600_000
	address := func(r *rand.Rand, _ int) value {
		text := strconv.Itoa(1 + r.IntN(222))
		for range 3 {
			text += "." + strconv.Itoa(r.IntN(256))
		}
		return value{text: text}
	}
	return generate("orders", "PARTITION BY toYYYYMM(placed_at) ORDER BY (merchant_id, toStartOfHour(placed_at), order_id)", rows, generator{seed: seed, fields: []field{
		{"order_id", "UUID", kindUUID, drawUUID},
		{"merchant_id", "UInt32", kindUnsigned, between(1, 30_000)},
		{"customer_id", "UUID", kindUUID, drawUUID},
		{"placed_at", "DateTime64(3)", kindTime, func(r *rand.Rand, id int) value { return value{number: start + int64(20*id+r.IntN(1000))} }},
		{"delivery_day", "Date", kindDate, between(20_514, 20_540)},
		{"currency", "FixedString(3)", kindText, oneOf("EUR", "USD", "GBP", "JPY", "BRL")},
		{"net", "Decimal(18, 2)", kindDecimal, between(100, 5_000_000)},
		{"tax", "Decimal(18, 2)", kindDecimal, between(0, 900_000)},
		{"method", "LowCardinality(String)", kindText, oneOf("card", "transfer", "wallet", "invoice")},
		{"client_ip", "IPv4", kindText, address},
		{"coupon", "Nullable(String)", kindText, func(r *rand.Rand, _ int) value {
			return value{text: "SPRING-" + strconv.FormatUint(r.Uint64N(1<<24), 36), null: r.IntN(4) > 0}
		}},
		{"items", "UInt8", kindUnsigned, between(1, 12)},
	}})
}
