package integration

// keysRealisticColumns are the columns that keysRealistic reads, in the form that keysTable takes.
func keysRealisticColumns() []string {
	return []string{
		"user_id UInt64", "tenant_id UInt32", "account Int32", "delta Int64", "tiny Int8", "small Int16", "active Bool",
		"name String", "email String", "digits String", "country LowCardinality(String)", "code FixedString(2)",
		"session UUID", "ip IPv4", "ip6 IPv6", "kind Enum8('view' = 1, 'click' = 2, 'refund' = -3)",
		"price Decimal(12, 2)", "ratio Float64", "day Date", "ts DateTime", "at DateTime64(3, 'Europe/Berlin')",
		"parent Nullable(UInt64)", "referrer Nullable(String)", "tags Array(String)", "labels Map(String, String)", "place Tuple(region String, zone UInt16)",
		"ts_day Date|DEFAULT|toDate(ts)", "owner UInt64|DEFAULT|user_id * 2", "source LowCardinality(String)|DEFAULT|'web'",
		"name_hash UInt64|MATERIALIZED|cityHash64(lower(name))", "bucket UInt16|ALIAS|user_id % 1000", "spread UInt32|DEFAULT|intHash32(bucket)",
		"shard_key UInt32|DEFAULT|rand()", "received DateTime64(3)|DEFAULT|now()", "event_id UUID|DEFAULT|generateUUIDv4()",
	}
}

// keysRealistic are keys as people write them: keysRepeatable, and some that draw on chance or the clock.
func keysRealistic() []string {
	return append(keysRepeatable(),
		"rand()", "rand64()", "rand() % 3", "if(user_id = 0, rand64(), intHash64(user_id))", "ifNull(parent, rand())",
		"shard_key", "cityHash64(event_id)", "toYYYYMMDD(received)", "toDayOfMonth(today())",
	)
}

// keysRepeatable place a row by its values alone.
func keysRepeatable() []string {
	return []string{
		"user_id", "account", "delta", "tiny", "small", "active", "user_id % 10", "account % 7", "abs(delta)", "intDiv(user_id, 1000)",
		"tenant_id + user_id", "bitXor(user_id, tenant_id)", "bitShiftRight(user_id, 22)", "bitAnd(user_id, 255)", "positiveModulo(delta, 16)",
		"intHash32(user_id)", "intHash64(user_id)", "intHash64(account)", "cityHash64(user_id)", "cityHash64(tenant_id, user_id)",
		"cityHash64(name)", "cityHash64(session)", "cityHash64(country, kind, day)", "cityHash64(toString(user_id))", "cityHash64(lower(trim(email)))",
		"cityHash64(concat(name, ':', toString(tenant_id)))", "cityHash64(substring(name, 1, 3))", "cityHash64(tags)", "cityHash64(labels['service'])",
		"cityHash64(price, ratio)", "cityHash64(coalesce(referrer, ''))", "sipHash64(user_id)", "sipHash64(tenant_id, name)", "sipHash64(ip6)",
		"sipHash64((code, at))", "sipHash64(labels)", "reinterpretAsUInt64(sipHash128(name))", "halfMD5(email)", "xxHash32(name)", "xxHash64(session)",
		"xxh3(tags[1])", "farmHash64(name)", "farmFingerprint64(upper(email))", "murmurHash2_32(name)", "murmurHash2_64(name, user_id)",
		"murmurHash3_32(user_id)", "murmurHash3_64(place)", "kafkaMurmurHash(name)", "CRC32(name)", "javaHash(name)", "javaHash(delta)",
		"jumpConsistentHash(cityHash64(name), 8)", "reinterpretAsUInt64(session)", "toUInt64(toUInt128(session) % 1024)", "toUInt32(ip)",
		"toUInt64OrZero(digits)", "toInt8(kind)", "toInt64(price * 100)", "toYYYYMM(day)", "toYYYYMMDD(ts)", "toYYYYMMDD(ts, 'Asia/Tokyo')", "toHour(at)",
		"toUnixTimestamp(toStartOfHour(ts))", "toUnixTimestamp64Milli(at)", "cityHash64(tenant_id, toStartOfDay(at))", "toUInt16(toMonday(day))",
		"intHash32(toStartOfInterval(ts, INTERVAL 5 MINUTE))", "ifNull(parent, user_id)", "assumeNotNull(parent)", "assumeNotNull(cityHash64(referrer))",
		"if(tenant_id IN (1, 2), user_id, tenant_id)", "multiIf(country = 'US', 0, country IN ('DE', 'FR'), 1, 2)", "if(tenant_id = 0, 0, user_id % tenant_id)",
		"place.2", "toYYYYMMDD(ts_day)", "intHash64(owner)", "cityHash64(source, user_id)", "name_hash", "spread",
	}
}
