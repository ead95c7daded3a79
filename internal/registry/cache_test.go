package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/time/rate"

	"github.com/chute-ingest/chute/integration/testcluster/registryfake"
)

// rig is a cache of the fake's schemas, with a clock that tests move.
type rig struct {
	*testing.T
	fake  *registryfake.Registry
	cache *Cache[Schema]
	now   time.Time
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, fake: registryfake.New(t), now: time.Unix(1e9, 0)}
	r.connect(Options{URL: r.fake.URL, User: registryfake.User, Password: registryfake.Password})
	return r
}

func (r *rig) connect(o Options) {
	client, err := New(o)
	if err != nil {
		r.Fatal(err)
	}
	r.cache = NewCache(client, sr.TypeProtobuf, func(s Schema) (Schema, error) {
		if strings.Contains(s.Text, "Broken") {
			return s, errors.New("it is broken")
		}
		return s, nil
	})
	r.cache.now = func() time.Time { return r.now }
	r.cache.sleep = func(_ context.Context, pause time.Duration) error {
		r.now = r.now.Add(pause)
		return nil
	}
}

func text(name string) string { return "message " + name + " {}" }

func (r *rig) register(name string, references ...string) int {
	var list []sr.SchemaReference
	for _, reference := range references {
		list = append(list, sr.SchemaReference{Name: reference, Subject: "a/" + reference, Version: 1})
	}
	return r.fake.Register("a/"+name, sr.TypeProtobuf, text(name), list...)
}

// naming returns a record for each id.
func naming(ids ...int) (records [][]byte) {
	for _, id := range ids {
		records = append(records, registryfake.Frame(id, nil))
	}
	return records
}

func (r *rig) prepare(ids ...int) error { return r.cache.Prepare(r.Context(), naming(ids...)) }

// lookup fails the test if the record would have to wait.
func (r *rig) lookup(id int) (Schema, error) {
	r.Helper()
	if err := r.prepare(id); err != nil {
		r.Fatal(err)
	}
	schema, _, err := r.cache.Lookup(registryfake.Frame(id, nil))
	return schema, err
}

func (r *rig) expectFound(id int, name string) {
	r.Helper()
	if schema, err := r.lookup(id); err != nil || schema.Text != text(name) {
		r.Errorf("got %+v, %v; want %s", schema, err, name)
	}
}

func (r *rig) expectRequests(want int) {
	r.Helper()
	if got := r.fake.Requests(); got != want {
		r.Errorf("%d requests, want %d", got, want)
	}
}

func TestSchemaIsFetchedOnceWithItsReferencesInOrder(t *testing.T) {
	r := newRig(t)
	r.register("D")
	r.register("B", "D")
	r.register("C", "D")
	id := r.register("A", "B", "C")
	var decoders sync.WaitGroup
	for range 8 {
		decoders.Go(func() {
			if err := r.prepare(id); err != nil {
				t.Error(err)
			}
		})
	}
	decoders.Wait()
	r.fake.Fail(registryfake.HangUp)
	schema, err := r.lookup(id)
	if got, want := fmt.Sprint(schema, err), "{message A {} [{D message D {}} {B message B {}} {C message C {}}]} <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	r.expectRequests(4)
}

func TestReferenceToSoftlyDeletedVersionIsFollowed(t *testing.T) {
	r := newRig(t)
	r.fake.Fail(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case strings.HasPrefix(request.URL.Path, "/schemas/"):
			fmt.Fprint(w, `{"schemaType":"PROTOBUF","schema":"message A {}","references":[{"name":"B","subject":"B","version":1}]}`)
		case request.URL.Query().Get("deleted") == "true":
			// It also refers to itself, which must not go on for ever.
			fmt.Fprint(w, `{"schema":"message B {}","references":[{"name":"B","subject":"B","version":1}]}`)
		default:
			registryfake.Answer(http.StatusNotFound, `{"error_code":40402}`)(w, request)
		}
	})
	r.expectFound(1, "A")
}

func TestTroubleMeansWaiting(t *testing.T) {
	echo := func(w http.ResponseWriter, request *http.Request) {
		http.Error(w, request.Header.Get("Authorization")+registryfake.Password, http.StatusBadGateway)
	}
	for _, c := range []struct {
		want  string
		fault http.HandlerFunc
	}{
		{"EOF", registryfake.HangUp},
		{"502 Bad Gateway", echo},
		{"500", registryfake.Answer(500, `{"error_code":40403}`)},
		{"429", registryfake.Answer(429, "")},
		{"check the user", registryfake.Answer(403, `{"error_code":40301}`)},
		{"is the URL that of", registryfake.Answer(404, "<html>")},
		{"is the URL that of", registryfake.Answer(404, `{"error_code":404,"message":"HTTP 404 Not Found"}`)},
		{"is the URL that of", registryfake.Answer(200, `{"status":"ok"}`)},
		{"unable to decode", registryfake.Answer(200, "<html>")},
		{"too large", registryfake.Answer(200, strings.Repeat(" ", maxAnswer+1))},
	} {
		r := newRig(t)
		id := r.register("A")
		r.fake.Fail(c.fault)
		err := r.prepare(id)
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || !strings.Contains(got, r.fake.URL) || strings.Contains(got, registryfake.Password) {
			t.Errorf("got %v, want %s", err, c.want)
		}
		r.fake.Fail(nil)
		r.expectFound(id, "A")
	}
}

func TestLogin(t *testing.T) {
	r := newRig(t)
	id := r.register("A")
	with := func(login string) string { return strings.Replace(r.fake.URL, "//", "//"+login+"@", 1) }
	r.connect(Options{URL: with(registryfake.User + ":" + registryfake.Password)})
	r.expectFound(id, "A")
	r.connect(Options{URL: with("secret:secret")})
	if got := fmt.Sprint(r.prepare(id)); !strings.Contains(got, "401") || strings.Contains(got, "secret") {
		t.Errorf("got %s", got)
	}
	for _, url := range []string{"", "localhost:8081", with("me:secret%"), with("me:1/secret"), with("me:1#secret"), r.fake.URL + "?key=secret"} {
		if _, err := New(Options{URL: url}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestSecondURLServesWhileTheFirstIsDown(t *testing.T) {
	r, down := newRig(t), registryfake.New(t)
	down.Fail(registryfake.HangUp)
	r.connect(Options{URL: down.URL + ", " + r.fake.URL, User: registryfake.User, Password: registryfake.Password})
	r.expectFound(r.register("A"), "A")
}

func TestMissingSchemaIsRefusedButNotForEver(t *testing.T) {
	r := newRig(t)
	for range 100 {
		if _, err := r.lookup(1); !errors.Is(err, errNotFound) {
			t.Fatalf("got %v", err)
		}
	}
	r.expectRequests(asksForAMiss)
	id := r.register("A")
	r.now = r.now.Add(missTime)
	r.expectFound(id, "A")
}

const asksForAMiss = 3

func TestALaggingReplicaIsGivenTime(t *testing.T) {
	r := newRig(t)
	began, sleep := r.now, r.cache.sleep
	r.cache.sleep = func(ctx context.Context, pause time.Duration) error {
		if r.now.Add(pause).Sub(began) > time.Second {
			r.register("A")
		}
		return sleep(ctx, pause)
	}
	r.expectFound(1, "A")
}

func TestEveryURLIsAskedForASchemaThatOneLacks(t *testing.T) {
	r, behind := newRig(t), registryfake.New(t)
	r.connect(Options{URL: behind.URL + "," + r.fake.URL, User: registryfake.User, Password: registryfake.Password})
	r.expectFound(r.register("A"), "A")
}

func TestUnknownIdsDoNotHoldUpATopic(t *testing.T) {
	r := newRig(t)
	paused := func(ids ...int) time.Duration {
		began := r.now
		if err := r.prepare(ids...); err != nil {
			t.Fatal(err)
		}
		return r.now.Sub(began)
	}
	if pause := paused(1, 2, 3, 1, 4, 5); pause != doubtTime {
		t.Errorf("a pause of %v for one run", pause)
	}
	r.expectRequests(5 * asksForAMiss)
	if r.now = r.now.Add(missTime); paused(1, 2) != 0 {
		t.Error("a pause for ids that were missed before")
	}
	var total time.Duration
	for id := range 100 {
		total += paused(10 + id)
	}
	if total > 2*vainDoubtBurst*doubtTime {
		t.Errorf("pauses of %v for 100 runs", total)
	}
}

func TestRecordsAtFaultDoNotWait(t *testing.T) {
	r := newRig(t)
	id := r.register("Broken")
	for range 2 {
		if _, err := r.lookup(id); !strings.Contains(fmt.Sprint(err), "it is broken") {
			t.Errorf("got %v", err)
		}
	}
	for _, record := range []string{"", "\x00\x00", `{"id":1}`, "\x00\xff\xff\xff\xff"} {
		if err := r.cache.Prepare(t.Context(), [][]byte{[]byte(record)}); err != nil {
			t.Errorf("%q waits: %v", record, err)
		}
		if _, _, err := r.cache.Lookup([]byte(record)); err == nil {
			t.Errorf("%q is not refused", record)
		}
	}
	r.expectRequests(1)
}

func TestGarbageIdsAreBounded(t *testing.T) {
	r := newRig(t)
	r.cache.client.misses = rate.NewLimiter(rate.Every(time.Hour), 3)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	// The limiter fails at once where it would wait past the deadline.
	for id := 1; id < 100 && r.cache.Prepare(ctx, naming(id)) == nil; {
		id++
	}
	r.expectRequests(3*asksForAMiss + 1)

	for id := range uint32(3 * maxMisses) {
		r.cache.addMiss(id)
	}
	if len(r.cache.misses) > maxMisses {
		t.Errorf("%d misses are kept", len(r.cache.misses))
	}
}

func TestPreparedSchemaOutlastsAnyWaitForDecoding(t *testing.T) {
	r := newRig(t)
	id := r.register("Early")
	r.expectFound(id, "Early")
	for other := range uint32(4000) {
		r.cache.add(100+other, &entry[Schema]{})
		r.now = r.now.Add(time.Second)
	}
	if _, _, err := r.cache.Lookup(registryfake.Frame(id, nil)); err != nil {
		t.Error(err)
	}
}
