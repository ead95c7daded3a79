package integration

import (
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

func TestOpenTypesTakeDefaultsRowByRowAndSurviveMerges(t *testing.T) {
	s := newScenario(t, testcluster.New(t, withKfake(testcluster.Options{})), 1)
	s.createTables(`id UInt8, d Dynamic DEFAULT id, v Variant(Array(Int8), String) DEFAULT 'none', j JSON(n UInt8) DEFAULT '{"n":9}',
		g Geometry DEFAULT (0, 1)::Point, q QBit(Float32, 2) DEFAULT [id, 0], c Time64(1) DEFAULT '01:00:00', b BFloat16 DEFAULT 0.5`, "ORDER BY id", "id")
	s.send(`{"id":1}`, `{"id":2,"d":[7],"v":[1],"j":{"n":"3","x":1},"g":[[1,2]],"q":[5,6],"c":"00:00:01.5","b":2}`)
	s.start()
	s.awaitCommitted()
	const query = "SELECT d.UInt8, d.`Array(Int64)`, v, j, g, q, c, b FROM @.local WHERE id < 3 ORDER BY id"
	const want = "1\t[]\tnone\t{\"n\":9}\t(0,1)\t[1,0]\t01:00:00.0\t0.5\n\\N\t[7]\t[1]\t{\"n\":3,\"x\":1}\t[(1,2)]\t[5,6]\t00:00:01.5\t2"
	s.expect(query, want)
	s.send(`{"id":3,"d":[8]}`, `{"id":4,"d":"text"}`)
	s.awaitCommitted()
	s.exec("OPTIMIZE TABLE @.local FINAL")
	s.expect(query, want)
	s.expect("SELECT groupArray(dynamicType(d)), countIf(isDynamicElementInSharedData(d)) FROM @.local", "['UInt8','Array(Int64)','Array(Int64)','String']\t0")
}
