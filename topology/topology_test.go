package topology

import (
	"fmt"
	"strings"
	"testing"
)

// listing makes a cluster of weight-1 shards, each given as its hosts.
func listing(shards ...string) Cluster {
	c := Cluster{Name: "c"}
	for i, hosts := range shards {
		shard := Shard{Number: i + 1, Weight: 1}
		for host := range strings.FieldsSeq(hosts) {
			shard.Replicas = append(shard.Replicas, Replica{Host: host})
		}
		c.Shards = append(c.Shards, shard)
	}
	return c
}

func spec(addresses ...string) ShardSpec {
	var s ShardSpec
	for _, address := range addresses {
		s.Replicas = append(s.Replicas, ReplicaSpec{Address: address})
	}
	return s
}

func assertPrints(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestPreferenceGoesByRoleThenDatacenterThenPosition(t *testing.T) {
	shard := Shard{Replicas: []Replica{
		{"a", "", "far", Read, ""}, {"b", "", "here", Read, ""}, {"c", "", "far", Write, ""}, {"d", "", "", Write, ""}, {"e", "", "here", Write, ""},
	}}
	for _, c := range [][2]string{{"here", "ecdba"}, {"", "cdeab"}, {"unknown", "cdeab"}} {
		order := ""
		for _, replica := range shard.Preferred(c[0]) {
			order += replica.Address
		}
		assertPrints(t, order, c[1])
	}
}

func TestOptionsFillInReplicas(t *testing.T) {
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{}, "[{A.dc1:1 A.dc1:1  write } {b.dc2:2 b.dc2:2  write } {[::1]:3 [::1]:3  write }]"},
		{Options{ReadWriteMod: 2}, "[{A.dc1:1 A.dc1:1  write } {b.dc2:2 b.dc2:2  read } {[::1]:3 [::1]:3  write }]"},
		{
			Options{ReadWriteMod: 3, Hosts: []HostRule{
				{Match: "a.DC1", Address: "::2"},
				{Match: "*.dc?:2", Role: Write, Datacenter: "dc2", Address: "nat:7"},
				{Match: "[::1]:3", Datacenter: "six"},
				{Match: "*", Datacenter: "never"},
			}},
			"[{[::2]:1 A.dc1:1  write } {nat:7 b.dc2:2 dc2 write } {[::1]:3 [::1]:3 six read }]",
		},
		{
			Options{ReadWriteMod: 2, Shards: []ShardSpec{{Replicas: []ReplicaSpec{{"b.dc2:2", "x", Read, ""}, {Address: "nat:7"}}}}},
			"[{b.dc2:2 b.dc2:2 x read } {nat:7 nat:7  read }]",
		},
	} {
		listed := listing("A.dc1:1 b.dc2:2 [::1]:3")
		cluster, err := c.options.Apply(listed)
		if err != nil {
			t.Fatal(err)
		}
		assertPrints(t, cluster.Shards[0].Replicas, c.want)
		assertPrints(t, listed.Shards[0].Replicas[0], "{ A.dc1:1   }")
	}
}

func TestOptionsThatDoNotFitAreRefused(t *testing.T) {
	heavy := spec("b:1")
	heavy.Weight = new(uint32(2))
	for want, options := range map[string]Options{
		"has 2 shards but topology.shards has 1":               {Shards: []ShardSpec{spec("a:1")}},
		`shard 2 has weight 1 in cluster "c" but 2`:            {Shards: []ShardSpec{spec("a:1"), heavy}},
		`B:1 is in shard 2 of cluster "c" but in shard 1`:      {Shards: []ShardSpec{spec("B:1"), spec("a:1")}},
		`a:1 and b:1 of cluster "c" would both be dialled at `: {Hosts: []HostRule{{Match: "*", Address: "nat"}}},
	} {
		_, err := options.Apply(listing("a:1", "b:1"))
		assertPrints(t, err, want)
	}
	_, err := Options{}.Apply(listing("a:1", "a:1"))
	assertPrints(t, err, "a:1 stands twice")
}

func TestStandaloneNodesKeepTheirAddressesAndBorrowRoles(t *testing.T) {
	written := Options{Shards: []ShardSpec{{Replicas: []ReplicaSpec{{"b:1", "x", Read, ""}}}}}
	overlay := Options{Hosts: []HostRule{{Match: "b", Datacenter: "x", Role: Read, Address: "nat"}}}
	for _, options := range []Options{written, overlay} {
		assertPrints(t, options.Standalone([]string{"a:1", "b:1"}).Shards[0].Replicas, "[{a:1 a:1  write } {b:1 b:1 x read }]")
	}
}

func TestNodesMayDifferInReplicasButNotInPlacement(t *testing.T) {
	heavy := listing("a:1", "b:1")
	heavy.Shards[1].Weight = 3
	for _, c := range []struct {
		other Cluster
		want  string
	}{
		{listing("a:1 new:1", "other:1"), "<nil>"},
		{listing(), "<nil>"},
		{heavy, "the weights [1 1] on x and [1 3] on y"},
		{listing("a:1", "b:1", "c:1"), "[1 1] on x and [1 1 1] on y"},
		{listing("b:1", "a:1"), "b:1 is in shard 2 on x and in shard 1 on y"},
	} {
		ours := View{Node: "x", Listed: listing("a:1", "b:1")}
		assertPrints(t, ours.Agree(&View{Node: "y", Listed: c.other}), c.want)
	}
}

func TestMacrosExpandThroughOneAnother(t *testing.T) {
	assertPrints(t, expand("{a}_{unknown}", map[string]string{"a": "x{b}", "b": "y"}), "xy_{unknown}")
}

func TestIdentityComesFromTheMacroOrElseIsLocal(t *testing.T) {
	macro := func(value string) *View { return &View{macros: map[string]string{"shard": value}} }
	local := func(numbers ...int) *View { return &View{localShards: numbers} }
	both := func(value string, number int) *View {
		return &View{macros: macro(value).macros, localShards: []int{number}}
	}
	own := func(value string) *View { return &View{macros: map[string]string{"shard": "0", "c-shard": value}} }
	for _, c := range []struct {
		views [][]*View
		want  Identity // of the last shard
		fault string
	}{
		{views: [][]*View{{macro("1"), macro("1")}, {macro("")}}, want: Identity{macroName: "shard"}},
		{views: [][]*View{{macro("1")}, {local(2), local(2)}}, want: Identity{cluster: "c", number: 2}},
		{views: [][]*View{{local()}}},
		{views: [][]*View{{both("1", 1)}, {both("2", 2)}}, want: Identity{macroName: "shard", macro: "2"}},
		{views: [][]*View{{both("1", 1)}, {both("1", 2)}}, want: Identity{cluster: "c", number: 2}},
		{views: [][]*View{{both("1", 1), both("2", 1)}}, want: Identity{cluster: "c", number: 1}},
		{views: [][]*View{{own("0")}, {own("1")}}, want: Identity{macroName: "c-shard", macro: "1"}},
		{views: [][]*View{{macro("1"), macro("01")}}, fault: "give its replicas the same one"},
		{views: [][]*View{{local(1), macro("1")}}, fault: "has no {shard} macro on"},
		{views: [][]*View{{macro("1")}, {macro("1")}}, fault: "give each shard its own"},
		{views: [][]*View{{local(1)}, {local(2), local()}}, fault: "cannot prove that it is shard 2"},
		{views: [][]*View{{local(1, 2)}, {local(1, 2)}}, fault: "cannot prove that it is shard 1"},
	} {
		cluster := listing(make([]string, len(c.views))...)
		err := cluster.Identify(c.views)
		if c.fault != "" {
			assertPrints(t, err, c.fault)
		} else if got := cluster.Shards[len(c.views)-1].Identity; err != nil || got != c.want {
			t.Errorf("got %+v, %v; want %+v", got, err, c.want)
		}
	}
}

// Intents hold a hash of this text.
func TestIdentitiesKeepTheirText(t *testing.T) {
	view := &View{macros: map[string]string{"shard": "s1"}}
	assertPrints(t, ReplicaIdentity([]*View{view}, "db", "t", "/path"), `macro "s1", shard 0, path "/path"`)
	assertPrints(t, Identity{cluster: "c", number: 2}, `macro "", shard 2, path ""`)
}

func TestIdentityDoesNotDependOnWhichNodesAnswer(t *testing.T) {
	for main, want := range map[string]Identity{"a:1, b:1": {cluster: "c", number: 1}, "a:1 b:1": {macroName: "shard", macro: "0"}} {
		cluster := listing("a:1 b:1")
		alone := &View{macros: map[string]string{"shard": "0"}, localShards: []int{1}, main: listing(strings.Split(main, ",")...)}
		if err := cluster.Identify([][]*View{{alone}}); err != nil || cluster.Shards[0].Identity != want {
			t.Errorf("with the main cluster %s: %v, %v", main, cluster.Shards[0].Identity, err)
		}
	}
}

func TestANodeIsAnotherReplicaOnlyIfItKnowsBoth(t *testing.T) {
	v := &View{Listed: listing("a:1 localhost:1"), localShards: []int{1}, localHosts: []string{"localhost:1"}}
	assertPrints(t, v.CheckPlace(1, Replica{Host: "A:1"}), `is localhost:1 of cluster "c", not a:1`)
	assertPrints(t, v.CheckPlace(1, Replica{Host: "b:1"}), "<nil>")
}
