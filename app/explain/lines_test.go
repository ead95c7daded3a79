package explain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func split(text string) (records []Record, err error) {
	err = Read(strings.NewReader(text), JSONLines, "topic", func(r Record) error {
		records = append(records, r)
		return nil
	}, func() error { return nil })
	return records, err
}

func TestTextIsCutIntoRecords(t *testing.T) {
	for text, want := range map[string][]string{
		"{}\n{\"a\":\"{\\\"[\"}":                  {"1:{}", `2:{"a":"{\"["}`},
		"\uFEFF{}\r\n \r\n\r\n\uFEFF[]\r\n":       {"1:{}", "4:[]"},
		"\xff\xfe{\x00}\x00\r\x00\n\x00":          {"1:{}"},
		"{\r\n \"a\": [\r\n  {}\r\n ]\r\n}\r\n{}": {"1:{\n \"a\": [\n  {}\n ]\n}", "6:{}"},
		"[{},\n{},\n{}]\n{}":                      {"1:[{},\n{},\n{}]", "4:{}"},
		"{\n\"a\":\n{}\n}":                        {"1:{\n\"a\":\n{}\n}"},
		"{\"a\":1\n{\"a\":\n{\"a\":[1,\n{}\n{":    {`1:{"a":1`, `2:{"a":`, `3:{"a":[1,`, "4:{}", "5:{"},
		"{\"a\":\"cut\n \"b\"\n}}\n{}":            {`1:{"a":"cut`, `2: "b"`, "3:}}", "4:{}"},
		"\n":                                      nil,
	} {
		records, err := split(text)
		var got []string
		for _, r := range records {
			got = append(got, fmt.Sprintf("%d:%s", r.Line, r.Value))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestOtherFormatsHaveNoBrackets(t *testing.T) {
	for framing, want := range map[Framing][]string{Lines: {"1,[", " 2,x"}, Whole: {"\uFEFF1,[\r\n 2,x\n"}} {
		var got []string
		err := Read(strings.NewReader("\uFEFF1,[\r\n 2,x\n"), framing, "topic",
			func(r Record) error { got = append(got, string(r.Value)); return nil }, func() error { return nil })
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestARecordIsPassedOnBeforeMoreInputIsAwaited(t *testing.T) {
	var events string
	err := Read(io.MultiReader(strings.NewReader("{ }\n"), strings.NewReader("{ }\n")), JSONLines, "topic",
		func(Record) error { events += "record "; return nil }, func() error { events += "idle "; return nil })
	if want := "idle record idle record idle "; err != nil || events != want {
		t.Errorf("got %q, %v; want %q", events, err, want)
	}
}

func TestAnEndlessRecordIsRefused(t *testing.T) {
	for _, text := range []string{strings.Repeat("x", maxRecord+1), "[\n" + strings.Repeat(strings.Repeat("1,", 1<<19)+"\n", 65)} {
		if _, err := split("{}\n" + text); err == nil || !strings.Contains(err.Error(), "line 2 is larger") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzLayoutDoesNotChangeTheRecords(f *testing.F) {
	f.Add(`{"a":[{"b":"}\""},[[]],{}],"c":{"d":null}}`)
	f.Add(`[{"a":1},{"a":[2,{}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := split(text); err != nil {
			t.Fatal(err)
		}
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(text)) != nil || !strings.ContainsAny(compact.String()[:1], "{[") {
			return
		}
		for _, indent := range []string{"", "\t"} {
			var pretty bytes.Buffer
			if err := json.Indent(&pretty, compact.Bytes(), "", indent); err != nil {
				t.Fatal(err)
			}
			records, err := split(pretty.String() + "\n" + compact.String())
			if err != nil || len(records) != 2 || string(records[0].Value) != pretty.String() || string(records[1].Value) != compact.String() {
				t.Fatalf("%d records, %v, from\n%s", len(records), err, &pretty)
			}
		}
	})
}
