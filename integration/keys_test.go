package integration

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chute-ingest/chute/integration/testcluster"
	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
	"github.com/chute-ingest/chute/sharding"
	"github.com/chute-ingest/chute/sharding/expr"
)

var (
	keysSeed  = flag.Uint64("keys.seed", 1, "seed of the generated sharding keys")
	keysCount = flag.Int("keys.count", 5000, "how many sharding keys to generate")
	keysZone  = flag.String("keys.zone", "America/New_York", "time zone of the server that computes the sharding keys")
)

type keysQuery = func(context.Context, string) ([][]string, error)

// keysConnect returns a way to query, for one goroutine, as a user without a
// grant that is of any use. It connects again after an error.
func keysConnect(t *testing.T, node *testcluster.Node) keysQuery {
	var conn *chconn.Conn
	hangUp := func() {
		if conn != nil {
			conn.Close()
			conn = nil
		}
	}
	t.Cleanup(hangUp)
	return func(ctx context.Context, sql string) (rows [][]string, err error) {
		if conn == nil {
			if conn, err = chconn.Dial(ctx, node.Address(), chconn.Options{User: "nobody", Password: "x"}); err != nil {
				return nil, err
			}
		}
		if rows, err = conn.Select(ctx, sql); err != nil {
			hangUp()
		}
		return rows, err
	}
}

// keysCanonical returns an expression as the server prints it in a table's definition.
func keysCanonical(ctx context.Context, query keysQuery, sql string) (string, error) {
	rows, err := query(ctx, "SELECT formatQuerySingleLine("+chsql.Literal("SELECT "+sql)+")")
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(rows[0][0], "SELECT "), nil
}

func TestKeysAgreeWithTheServer(t *testing.T) {
	node := testcluster.New(t, testcluster.Options{
		TimeZone: *keysZone,
		Users:    []testcluster.User{{Name: "nobody", Password: "x", Grants: []string{"GRANT INSERT ON default.nothing"}}},
	}).Nodes[0]
	t.Run("generated", func(t *testing.T) { keysTestGenerated(t, node) })
	t.Run("precedence", func(t *testing.T) { keysTestPrecedence(t, node.Version, keysConnect(t, node)) })
	t.Run("changes between versions", func(t *testing.T) { keysTestChanges(t, node.Version, keysConnect(t, node)) })
	t.Run("time zones", func(t *testing.T) { keysTestZones(t, keysConnect(t, node)) })
	t.Run("realistic", func(t *testing.T) { keysTestRealistic(t, keysConnect(t, node)) })
	t.Run("pinned clock", func(t *testing.T) { keysTestPinnedClock(t, node.Version, keysConnect(t, node)) })
	t.Run("a difference is found", func(t *testing.T) { keysTestDifference(t, keysConnect(t, node)) })
}

func keysTestGenerated(t *testing.T, node *testcluster.Node) {
	const rowsEach, workers = 32, 2
	table := keysTable(t, *keysZone, keysColumnsOfEveryType()...)
	type job struct {
		sql  string
		seed uint64
	}
	jobs := make(chan job, workers)
	var compared, refused, untried atomic.Int64
	var agreed sync.Map
	var group sync.WaitGroup
	for range workers {
		query := keysConnect(t, node)
		group.Go(func() {
			for job := range jobs {
				rows, err := expr.Trial{Query: query, Seed: job.seed, Rows: rowsEach, Refused: func(sql, cause string) {
					refused.Add(1)
					if _, err := query(t.Context(), sql); chconn.Code(err) == 0 {
						t.Errorf("%s: chute fails a row (%s), but the server does not (%v): %.600s", job.sql, cause, err, sql)
					}
				}}.Run(t.Context(), job.sql, table)
				if keysLacksChange(node.Version, err) {
					untried.Add(1)
				} else if err != nil {
					t.Errorf("%s: %v", job.sql, err)
				}
				if compared.Add(int64(rows)); rows > 0 {
					agreed.Store(job.sql, true)
				}
			}
		})
	}
	generator, expressions := newKeysGenerator(*keysSeed, table), 0
	for keys := 0; keys < *keysCount; expressions++ {
		sql := generator.next()
		// A trial compares what is not an integer by this hash of it.
		for _, key := range []string{sql, "sipHash64(" + sql + ")"} {
			if _, err := sharding.Compile(key, table); err == nil {
				keys++
				break
			}
		}
		jobs <- job{sql, generator.Uint64()}
	}
	close(jobs)
	group.Wait()
	t.Logf("%d keys among %d expressions, %d of them refused by version; %d rows compared; %d failures confirmed",
		*keysCount, expressions, untried.Load(), compared.Load(), refused.Load())
	if untried.Load() > int64(expressions/10) {
		t.Errorf("%d of %d expressions were refused by version", untried.Load(), expressions)
	}
	if least := int64(expressions * rowsEach * 3 / 4); compared.Load() < least {
		t.Errorf("only %d rows were compared, want %d: too many fail", compared.Load(), least)
	}
	var all strings.Builder
	for sql := range agreed.Range {
		fmt.Fprintln(&all, "", sql)
	}
	if node.Version == testcluster.Oldest {
		all.WriteString("toUnixTimestamp64Second( fromUnixTimestamp64Second(") // it has neither
	}
	keysWantEveryFunction(t, all.String())
}

// keysChanges gives, for words of each refusal by version, an expression that meets it and the versions that refuse it.
func keysChanges() map[string]struct{ sql, refusedOn string } {
	const oldest, both = testcluster.Oldest, testcluster.Oldest + " " + testcluster.LongTerm
	return map[string]struct{ sql, refusedOn string }{
		"CRC32 of a FixedString":        {"CRC32(fs8)", both},
		"may reach the value's width":   {"bitShiftRight(u64, u8)", both},
		"CAST of a time with a zone":    {"toYYYYMM(CAST(brazil, 'DateTime'))", both},
		"NOT (x) before an operator":    {"NOT (u8) = 200", both},
		"with Nullable elements":        {"cityHash64(gaps)", oldest},
		"toStartOfInterval of a Date32": {"toYear(toStartOfInterval(d32, INTERVAL 1 MONTH))", oldest},
		"or fromUnixTimestamp64Second":  {"toUnixTimestamp64Second(ms)", oldest},
	}
}

// keysLacksChange reports whether err is a refusal that is expected of the version.
func keysLacksChange(version string, err error) bool {
	for words, change := range keysChanges() {
		if err != nil && strings.Contains(err.Error(), words) && strings.Contains(change.refusedOn, version) {
			return true
		}
	}
	return false
}

// keysTestChanges expects each refusal on the versions that need it and no others, and none for its near misses.
func keysTestChanges(t *testing.T, version string, query keysQuery) {
	table := keysTable(t, *keysZone, append(keysColumnsOfEveryType(), "current_date UInt8", "hour DateTime|DEFAULT|toStartOfHour(brazil)")...)
	verify := func(sql string) error {
		key, err := sharding.Compile(sql, table)
		testcluster.Check(t, err)
		if key.UsesClock() {
			t.Errorf("%s reads the clock", sql)
		}
		return key.Verify(t.Context(), query)
	}
	for words, change := range keysChanges() {
		err := verify(change.sql)
		if refused := strings.Contains(change.refusedOn, version); refused != (err != nil) || refused && !strings.Contains(err.Error(), words) {
			t.Errorf("%s is to be refused on %s: got %v", change.sql, change.refusedOn, err)
		}
	}
	for _, sql := range []string{"bitShiftRight(u64, 63)", "NOT (u8 = 1) AND NOT (flag)", "toHour(hour)", "assumeNotNull(cityHash64(nu8))", "toUInt16(toMonday(ms))", "current_date"} {
		if err := verify(sql); err != nil {
			t.Error(err)
		}
	}
}

// keysWantEveryFunction checks that each function of the documentation's table occurs in sql.
func keysWantEveryFunction(t *testing.T, sql string) {
	page, err := os.ReadFile("../docs/sharding.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Function | Arguments |")
	table, _, _ = strings.Cut(table, "\n\n")
	names := regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(table, -1)
	if len(names) == 0 {
		t.Fatal("the documentation has no table of functions")
	}
	operators := map[string]string{
		"plus": " + ", "minus": " - ", "multiply": " * ", "divide": " / ", "equals": " = ", "notEquals": " != ", "less": " < ",
		"lessOrEquals": " <= ", "greater": " > ", "greaterOrEquals": " >= ", "in": " IN ", "notIn": " NOT IN ", "and": " AND ",
		"or": " OR ", "not": " NOT ", "isNull": " IS NULL", "isNotNull": " IS NOT NULL", "array": " [", "arrayElement": "s[",
	}
	for _, name := range names {
		if operator, ok := operators[name[1]]; !strings.Contains(sql, name[1]+"(") && (!ok || !strings.Contains(sql, operator)) {
			t.Errorf("%s was never compared", name[1])
		}
	}
}

// keysTestPrecedence writes operators without brackets, as a person would, and as the server prints them.
func keysTestPrecedence(t *testing.T, version string, query keysQuery) {
	table := keysTable(t, *keysZone, "a UInt8", "b Int16", "key UInt8", "end UInt8", "offset UInt8", "format Array(UInt8)", "group Tuple(x UInt8, y Int8)", "odd`\\.name UInt8")
	const syntaxError = 62
	source := rand.New(rand.NewPCG(*keysSeed, 2))
	pick := func(choices ...string) string { return choices[source.IntN(len(choices))] }
	operand := func() string {
		return pick("", "", "", "", "-", "- ") + pick("a", "b", "key", "end", "offset", "3", "200", "0x10", "format[1]", "group.1", "group.y", "(a + 1)", "b::UInt8", "300::UInt8", "`odd\\`\\\\.name`")
	}
	for compared := 0; compared < 200; {
		sql := pick("", "", "NOT ") + operand()
		for range 2 + source.IntN(3) {
			sql += pick("", "", "", "", "", " IN (1, 3)", " NOT IN (0)", " IS NULL") +
				pick(" + ", "-", " - ", " * ", " % ", " = ", " < ", " != ", " AND ", " OR ", " AND NOT ", " > 9 ? 1 : ") + operand()
		}
		if _, err := expr.Compile(sql, table); err != nil {
			continue
		}
		canonical, err := keysCanonical(t.Context(), query, sql)
		if chconn.Code(err) == syntaxError && strings.Contains(sql, "?") { // the server reads only simple forms of it
			continue
		} else if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		compared++
		for _, spelling := range []string{sql, canonical} {
			_, err := expr.Trial{Query: query, Seed: source.Uint64(), Rows: 32}.Run(t.Context(), spelling, table)
			if err != nil && (spelling == canonical || !keysLacksChange(version, err)) {
				t.Errorf("%s: %v", spelling, err)
			}
		}
	}
}

func keysTestZones(t *testing.T, query keysQuery) {
	for _, zone := range keysOddZones() {
		table := keysTable(t, *keysZone, "t DateTime('"+zone+"')", "ms DateTime64(3, '"+zone+"')", "d Date", "s String")
		for _, sql := range []string{
			"(toString(t), toDate(t), toStartOfDay(t), toStartOfHour(t), toMonday(t), toStartOfTenMinutes(t), toStartOfInterval(t, INTERVAL 2 HOUR))",
			"(toString(ms), toDate32(ms), toYYYYMMDDhhmmss(ms))",
			"toDateTime(toString(t), '" + zone + "')",
			"toDateTime(d, '" + zone + "')",
		} {
			if rows, err := (expr.Trial{Query: query, Seed: *keysSeed, Rows: 500}).Run(t.Context(), sql, table); err != nil || rows < 250 {
				t.Errorf("%s: %s: compared %d rows: %v", zone, sql, rows, err)
			}
		}
	}
}

// keysOddZones have offsets of half hours, changes at midnight or of half an hour, or a day that was left out.
func keysOddZones() []string {
	return []string{"UTC", "Europe/London", "America/Havana", "America/Santiago", "America/St_Johns", "Asia/Kathmandu", "Australia/Lord_Howe", "Pacific/Chatham", "Pacific/Apia"}
}

func keysTestRealistic(t *testing.T, query keysQuery) {
	table := keysTable(t, *keysZone, keysRealisticColumns()...)
	for _, sql := range keysRealistic() {
		canonical, err := keysCanonical(t.Context(), query, sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		key, err := sharding.Compile(canonical, table)
		if err == nil {
			err = key.Verify(t.Context(), query)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

// keysTestPinnedClock pins each clock function to the very instant at which the server runs it.
func keysTestPinnedClock(t *testing.T, version string, query keysQuery) {
	clocks := []string{
		"now()", "now('Asia/Tokyo')", "now64()", "now64(0)", "now64(9, 'UTC')", "nowInBlock()", "today()", "yesterday()",
		"UTCTimestamp()", "current_timestamp()", "current_date()", "curdate()",
	}
	if version >= testcluster.LongTerm {
		clocks = append(clocks, "nowInBlock64(6)")
	}
	if version >= testcluster.Newest {
		clocks = append(clocks, "current_timestamp", "current_date", "localtimestamp", "localtime()")
	}
	for _, sql := range clocks {
		describe := func(expression string) string {
			return fmt.Sprintf("SELECT toTypeName(%[1]s), toString(toInt64(%[1]s)), toString(toUnixTimestamp(now()))", expression)
		}
		testcluster.Eventually(t, func() error { // a second may end between two functions of one query
			live, err := query(t.Context(), describe(sql))
			if err != nil {
				t.Fatal(err)
			}
			second, _ := strconv.ParseInt(live[0][2], 10, 64)
			pinned, _ := expr.PinClock(sql, expr.Table{}, time.Unix(second, 0))
			got, err := query(t.Context(), describe(pinned))
			if err != nil || got[0][0] != live[0][0] {
				t.Fatalf("%s is %v, but %s is %v (%v)", sql, live, pinned, got, err)
			}
			if got[0][1] != live[0][1] {
				return fmt.Errorf("%s is %v, but %s is %v", sql, live, pinned, got)
			}
			return nil
		})
	}
}

// keysTestDifference tells chute of a time zone that is not the server's.
func keysTestDifference(t *testing.T, query keysQuery) {
	table := keysTable(t, "Asia/Kathmandu", "ts DateTime", "hour UInt8|DEFAULT|toHour(ts)", "minute UInt8|ALIAS|toMinute(ts)")
	for sql, want := range map[string]string{
		"toYYYYMMDD(ts) + rand()": `chute computes toYYYYMMDD\(ts\) .* as \d+, but the server as \d+, for the made-up row ts = '\d{4}-`,
		"hour":                    `^sharding key hour: column hour DEFAULT toHour\(ts\): chute computes`,
		"minute":                  `^sharding key minute: column minute ALIAS toMinute\(ts\): chute computes`,
	} {
		key, err := sharding.Compile(sql, table)
		if err != nil {
			t.Fatal(err)
		}
		if err := key.Verify(t.Context(), query); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s: got %v, want %s", sql, err, want)
		}
	}
}
