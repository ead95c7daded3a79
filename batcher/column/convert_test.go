package column_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/chute-ingest/chute/batcher/column"
	chtype "github.com/chute-ingest/chute/internal/clickhouse/types"
)

// stored returns the last row as a number.
func stored(c *column.Column) *big.Int {
	raw := slices.Clone(c.Raw(c.Rows() - 1))
	slices.Reverse(raw)
	n := new(big.Int).SetBytes(raw)
	kind := c.Kind()
	unsigned := kind.IsInteger() && !kind.IsSigned() || kind == chtype.Date || kind == chtype.DateTime
	if !unsigned && raw[0] >= 0x80 {
		n.Sub(n, power(2, 8*len(raw)))
	}
	return n
}

func power(base, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(exponent)), nil)
}

// bounds returns the least and greatest value of an integer or an unscaled Decimal.
func bounds(t *chtype.Type) (least, greatest *big.Int) {
	one := big.NewInt(1)
	switch {
	case t.Kind == chtype.Decimal:
		greatest = new(big.Int).Sub(power(10, t.Precision), one)
		return new(big.Int).Neg(greatest), greatest
	case t.Kind.IsSigned():
		half := power(2, 8*t.Width()-1)
		return new(big.Int).Neg(half), half.Sub(half, one)
	}
	return new(big.Int), new(big.Int).Sub(power(2, 8*t.Width()), one)
}

func numberColumns(t testing.TB) (columns []*column.Column) {
	for name := range strings.FieldsSeq(`UInt8 UInt16 UInt32 UInt64 UInt128 UInt256 Int8 Int16 Int32 Int64 Int128 Int256
		Decimal(9,2) Decimal(4,4) Decimal(18,0) Decimal(38,20) Decimal(76,3) Float32 Float64`) {
		columns = append(columns, newColumn(t, name))
	}
	return columns
}

// checkNumber compares every way to append a literal with math/big and strconv.
func checkNumber(t *testing.T, c *column.Column, literal string) {
	t.Helper()
	ways := []func() error{func() error { return c.AppendNumber([]byte(literal)) }, func() error { return c.AppendText([]byte(literal)) }}
	if v, err := strconv.ParseUint(literal, 10, 64); err == nil {
		ways = append(ways, func() error { return c.AppendUint(v) })
	}
	if v, err := strconv.ParseInt(literal, 10, 64); err == nil && v != 0 {
		ways = append(ways, func() error { return c.AppendInt(v) })
	}
	want := exactly(c.Type, literal)
	for way, do := range ways {
		c.Reset()
		if err := do(); want == nil && (err == nil || c.Rows() != 0) {
			t.Fatalf("%s took %s (way %d)", c.Type, literal, way)
		} else if want != nil && (err != nil || stored(c).Cmp(want) != 0) {
			t.Fatalf("%s did not store %s as %s (way %d): %v", c.Type, literal, want, way, err)
		}
	}
}

// exactly returns what stored should for a literal, or nil if it must be refused.
func exactly(t *chtype.Type, literal string) *big.Int {
	if t.Kind == chtype.Float32 || t.Kind == chtype.Float64 {
		v, err := strconv.ParseFloat(literal, 8*t.Width())
		if err != nil {
			return nil
		} else if t.Kind == chtype.Float32 {
			return big.NewInt(int64(int32(math.Float32bits(float32(v)))))
		}
		return big.NewInt(int64(math.Float64bits(v)))
	}
	value, _ := new(big.Rat).SetString(literal)
	value.Mul(value, new(big.Rat).SetInt(power(10, t.Scale)))
	whole := new(big.Int).Quo(value.Num(), value.Denom())
	if least, greatest := bounds(t); whole.Cmp(least) < 0 || whole.Cmp(greatest) > 0 || !value.IsInt() && t.Kind != chtype.Decimal {
		return nil
	}
	return whole
}

func TestNumbersAreExactOrRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	digits := func() string {
		text := make([]byte, 1+random.IntN([]int{3, 10, 22, 80}[random.IntN(4)]))
		for i := range text {
			text[i] = "00001234567899"[random.IntN(14)]
		}
		return string(text)
	}
	maybe := func(text string) string { return []string{"", text}[random.IntN(2)] }
	for _, c := range numberColumns(t) {
		least, greatest := bounds(c.Type)
		for _, edge := range []*big.Int{least, greatest, new(big.Int)} {
			for step := int64(-1); step <= 1; step++ {
				near := new(big.Int).Add(edge, big.NewInt(step))
				checkNumber(t, c, near.String())
				checkNumber(t, c, fmt.Sprintf("%se-%d", near, c.Type.Scale))
			}
		}
		for range 1500 {
			checkNumber(t, c, maybe("-")+digits()+maybe("."+digits())+maybe(maybe("e"+strconv.Itoa(random.IntN(90)-45))))
		}
	}
}

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"42.0", "-1e2", "18446744073709551616", ".5", "1_0", "0x10", "+7.", "1e"} {
		f.Add(seed)
	}
	columns := numberColumns(f)
	grammar := regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?(\d+))?$`)
	named := regexp.MustCompile(`(?i)^[-+]?(nan|inf|infinity)$`)
	f.Fuzz(func(t *testing.T, literal string) {
		match := grammar.FindStringSubmatch(literal)
		for _, c := range columns {
			if c.Reset(); match == nil && !named.MatchString(literal) && c.AppendNumber([]byte(literal)) == nil {
				t.Fatalf("%s took %q", c.Type, literal)
			} else if match != nil && len(match[3]) <= 3 && len(literal) <= 800 {
				checkNumber(t, c, literal)
			}
		}
	})
}

func TestUUIDTakesHexadecimalDigitsOnly(t *testing.T) {
	c := newColumn(t, "UUID")
	for at := range 32 {
		for value := range 256 {
			digits := []byte("0123456789abcdefFEDCBA9876543210")
			digits[at] = byte(value)
			want, invalid := hex.DecodeString(string(digits))
			dashed := bytes.Join([][]byte{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, []byte("-"))
			for _, text := range [][]byte{digits, dashed} {
				c.Reset()
				if err := c.AppendText(text); (err == nil) != (invalid == nil) {
					t.Fatalf("%q: %v", text, err)
				} else if err == nil && (binary.LittleEndian.Uint64(c.Raw(0)) != binary.BigEndian.Uint64(want) ||
					binary.LittleEndian.Uint64(c.Raw(0)[8:]) != binary.BigEndian.Uint64(want[8:])) {
					t.Fatalf("%q was stored as %x", text, c.Raw(0))
				}
			}
		}
	}
}

// randomInstant is close to a change of the clocks half of the time.
func randomInstant(random *rand.Rand, zone *time.Location) time.Time {
	if _, change := time.Unix(random.Int64N(3e9), 0).In(zone).ZoneBounds(); !change.IsZero() && random.IntN(2) == 0 {
		return change.Add(time.Duration(random.Int64N(2e10)-1e10) * time.Microsecond)
	}
	return time.UnixMicro(random.Int64N(12e15) - 2e15).In(zone)
}

func TestEverySpellingOfAnInstantIsStoredAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia", "Asia/Kathmandu"} {
		c := newColumn(t, "DateTime64(6, '"+name+"')")
		for range 3000 {
			at := randomInstant(random, c.Zone())
			east := at.In(time.FixedZone("", -(3*3600 + 1800)))
			spellings := []string{
				at.UTC().Format(time.RFC3339Nano), east.Format(time.RFC3339Nano), east.Format("20060102T150405.000000-0700"), at.UTC().String(),
			}
			if at.Year() > 1973 {
				spellings = append(spellings, strconv.FormatInt(at.UnixMicro(), 10), fmt.Sprintf("%d.%06d", at.Unix(), at.Nanosecond()/1e3),
					fmt.Sprintf("%d.%03d", at.UnixMilli(), at.UnixMicro()%1e3), strconv.FormatInt(at.UnixMicro(), 10)+"999")
			}
			for _, text := range spellings {
				if err := c.AppendText([]byte(text)); err != nil || stored(c).Int64() != at.UnixMicro() {
					t.Fatalf("%s in %s is not %d: %v", text, name, at.UnixMicro(), err)
				}
			}
			for _, layout := range []string{"2006-01-02 15:04:05.999999", "2006/1/2 15:04:05,000000"} {
				err := c.AppendText([]byte(at.Format(layout)))
				// An hour that comes twice is read as its first coming.
				if got := time.UnixMicro(stored(c).Int64()).In(c.Zone()); err != nil || got.Format(layout) != at.Format(layout) || got.After(at) {
					t.Fatalf("%s was stored as %s: %v", at, got, err)
				}
			}
		}
	}
}

func TestOnlyDaysOfTheCalendarAreTaken(t *testing.T) {
	c := newColumn(t, "Date32")
	for year := 1900; year <= 2299; year++ {
		for month := range 14 {
			for _, day := range []int{0, 1, 28, 29, 30, 31, 32} {
				text := fmt.Sprintf("%d-%02d-%02d", year, month, day)
				want, invalid := time.Parse(time.DateOnly, text)
				if err := c.AppendText([]byte(text)); (err == nil) != (invalid == nil) || err == nil && stored(c).Int64() != want.Unix()/86400 {
					t.Fatalf("%s: %v", text, err)
				}
			}
		}
	}
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"2024-04-02T05:59:00.5+02:00", "2024/4/2 3:59", "20240402035900", "1712030340.072", "2024-04-02 03:59:00 +0000 UTC"} {
		f.Add(seed)
	}
	c := newColumn(f, "DateTime64(9, 'Europe/Berlin')")
	f.Fuzz(func(t *testing.T, text string) {
		c.Reset()
		err := c.AppendText([]byte(text))
		if (err == nil) != (c.Rows() == 1) {
			t.Fatalf("%q left %d rows and %v", text, c.Rows(), err)
		}
		if want, invalid := time.Parse(time.RFC3339Nano, text); invalid == nil && err == nil && stored(c).Int64() != want.UnixNano() {
			t.Fatalf("%q was stored as %s", text, stored(c))
		}
	})
}
