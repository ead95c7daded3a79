package spell

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestSpellings(t *testing.T) {
	id := [16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	for want, got := range map[string][]byte{
		"07060504-0302-0100-0f0e-0d0c0b0a0908": UUID(nil, SwapUUID(id[:])),
		"10.0.0.255":                           IPv4(nil, 0x0a0000ff),
		"0.000001":                             Float(nil, 1e-6, 64),
		"9e-07":                                Float(nil, 9e-7, 64),
		"1e+21":                                Float(nil, 1e21, 64),
		"10.050":                               FixedFraction([]byte("10"), 50, 1000),
		"10.05":                                Fraction([]byte("10"), 50, 1000),
		"100":                                  Seconds(nil, 100, 0),
		"-0.5":                                 Seconds(nil, 0, -5e8),
		"-100:01:02.000000003":                 Clock(nil, -360062, -3),
		"00:00:00":                             Clock(nil, 0, 0),
	} {
		if string(got) != want {
			t.Errorf("got %s, not %s", got, want)
		}
	}
}

func TestAJSONStringReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[\x00-"\\]*`)).Draw(t, "text")
		var got string
		if err := json.Unmarshal(JSONString(nil, text), &got); err != nil || got != text {
			t.Fatalf("%q, %v", got, err)
		}
	})
}
