package integration

import (
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestOpenTypesTakeDefaultsRowByRowAndSurviveMerges(t *testing.T) {
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{})), 1)
	var definitions, fields, shown, defaulted, given string
	for _, c := range []struct{ definition, value, shown, defaulted, given string }{
		{"d Dynamic DEFAULT id", "[7]", "d.UInt8, d.`Array(Int64)`", "1\t[]", "\\N\t[7]"},
		{"v Variant(Array(Int8), String) DEFAULT 'none'", "[1]", "v", "none", "[1]"},
		{`j JSON(n UInt8) DEFAULT '{"n":9}'`, `{"n":"3","x":1}`, "j", `{"n":9}`, `{"n":3,"x":1}`},
		{"g Geometry DEFAULT (0, 1)::Point", "[[1,2]]", "g", "(0,1)", "[(1,2)]"},
		{"q QBit(Float32, 2) DEFAULT [id, 0]", "[5,6]", "q", "[1,0]", "[5,6]"},
		{"c Time64(1) DEFAULT '01:00:00'", `"00:00:01.5"`, "c", "01:00:00.0", "00:00:01.5"},
		{"b BFloat16 DEFAULT 0.5", "2", "b", "0.5", "2"},
	} {
		if name, _, _ := strings.Cut(c.definition, " "); hasType(s.version(), c.definition) {
			definitions, fields, shown = definitions+", "+c.definition, fields+`,"`+name+`":`+c.value, shown+", "+c.shown
			defaulted, given = defaulted+"\t"+c.defaulted, given+"\t"+c.given
		}
	}
	s.createTablesOfAnyType("id UInt8"+definitions, "id")
	s.send(`{"id":1}`, `{"id":2`+fields+"}")
	s.start()
	s.awaitCommitted()
	query, want := "SELECT id"+shown+" FROM @.local WHERE id < 3 ORDER BY id", "1"+defaulted+"\n2"+given
	s.expect(query, want)
	s.send(`{"id":3,"d":[8]}`, `{"id":4,"d":"text"}`)
	s.awaitCommitted()
	s.exec("OPTIMIZE TABLE @.local FINAL")
	s.expect(query, want)
	s.expect("SELECT groupArray(dynamicType(d)), countIf(isDynamicElementInSharedData(d)) FROM @.local", "['UInt8','Array(Int64)','Array(Int64)','String']\t0")
}
