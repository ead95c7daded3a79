package sql

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAnyTextSurvivesEveryQuoting(t *testing.T) {
	texts := rapid.OneOf(rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }), rapid.StringMatching("[\\\\'`\"xN4\n]*"))
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		for _, quoted := range []string{Literal(text), Identifier(text), QuoteInHex(text, '\''), QuoteInHex(text, '`')} {
			if tokens, err := Scan(quoted + " x"); err != nil || len(tokens) != 2 || tokens[0].Text != text {
				t.Fatalf("%s gave %+v, %v", quoted, tokens, err)
			}
		}
	})
}

func TestQuotingKeepsItsForms(t *testing.T) {
	const text = "é\x00\n\x01\\'`"
	got := Literal(text) + QuoteInHex(text, '\'') + Table{Database: "a.b", Name: "`'"}.SQL()
	if want := "'é\\0\\n\x01\\\\\\'`'" + `'\xc3\xa9\x00\x0a\x01\x5c\x27` + "`'`a.b`.`\\`'`"; got != want {
		t.Errorf("got %q, not %q", got, want)
	}
}

func TestScan(t *testing.T) {
	for text, want := range map[string]string{
		"f(x->[1e3], \"a\"\"b\")::T": `1:f 0:( .1:x .0:-> .0:[ ..2:1e3 .0:] .0:, .3:a"b 0:) 0::: 1:T`,
		`'\x41\%\N\e' -- a (`:        "4:A\\%\x1b",
		"\ufeffa$/* ' */b":           "1:a$ 1:b",
		"'a\\'":                      "a quote is not closed",
		"/* a":                       "a comment is not closed",
		"(a":                         "a bracket is not closed",
		"a]":                         "a bracket is closed that was not opened",
	} {
		tokens, err := Scan(text)
		var got []string
		for _, token := range tokens {
			got = append(got, fmt.Sprintf("%s%d:%s", strings.Repeat(".", token.Depth), token.Kind, token.Text))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %q", text, got)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add("f(x -> [1], `a``b`, '\\x4') /* c */ -- d")
	f.Fuzz(func(t *testing.T, text string) {
		tokens, _ := Scan(text)
		for _, token := range tokens {
			if alone, err := firstToken(text[token.From:token.To]); err != nil || alone.Kind != token.Kind || alone.Text != token.Text {
				t.Fatalf("%+v alone is %+v, %v", token, alone, err)
			}
		}
	})
}

func TestTableNamesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"db.t": "`db`.`t`", " db . t ": "`db`.`t`", "t": "`default`.`t`", "my-db.2024_événements": "`my-db`.`2024_événements`",
		"`a.b`.\"c d\"": "`a.b`.`c d`", "`a``b`.`c\\`\\x41`": "`a\\`b`.`c\\`A`", "`db.t`": "`default`.`db.t`",
		"": "", "a.b.c": "", "db.": "", ".t": "", "a b": "", "`a": "", "`a`b": "", "db.``": "",
	} {
		got, err := ParseTable(text)
		if (err != nil) != (want == "") || err == nil && got.SQL() != want {
			t.Errorf("%q: got %s, %v; want %q", text, got.SQL(), err, want)
		}
	}
}
