package proxy

import (
	"io"
	"net"
	"os"
	"testing"
	"time"
)

const patience = 30 * time.Second

// rig is a proxy with both ends of one connection through it.
type rig struct {
	*Proxy
	t              *testing.T
	client, server net.Conn
	listener       net.Listener
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	if err := listener.(*net.TCPListener).SetDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	return listener
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, listener: listen(t)}
	r.Proxy = must(Start("127.0.0.1:0", r.listener.Addr().String()))
	t.Cleanup(r.Close)
	r.connect()
	return r
}

func (r *rig) connect() {
	r.client = r.own(net.Dial("tcp", r.Address()))
	r.server = r.own(r.listener.Accept())
}

func (r *rig) own(conn net.Conn, err error) net.Conn {
	if err == nil {
		r.t.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(patience))
	}
	if err != nil {
		r.t.Fatal(err)
	}
	return conn
}

func send(conn net.Conn, text string) { must(io.WriteString(conn, text)) }

func (r *rig) receives(conn net.Conn, want string) {
	r.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		r.t.Fatalf("received %q, %v; want %q", got, err, want)
	}
}

func (r *rig) endsEmpty(conn net.Conn) {
	r.t.Helper()
	// A reset is as good an end as any.
	if got, err := io.ReadAll(conn); len(got) > 0 || os.IsTimeout(err) {
		r.t.Fatalf("received %q, %v; want only the end", got, err)
	}
}

func (r *rig) awaitDropped(bytes int64) {
	for start := time.Now(); r.Stats().DroppedBytes < bytes; time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			r.t.Fatalf("got %+v, want %d bytes dropped", r.Stats(), bytes)
		}
	}
}

func (r *rig) awaitFired(fired <-chan struct{}) {
	select {
	case <-fired:
	case <-time.After(patience):
		r.t.Fatal("the marker was not seen")
	}
}

func TestRelaysAndCounts(t *testing.T) {
	r := newRig(t)
	send(r.client, "ask")
	r.receives(r.server, "ask")
	send(r.server, "reply")
	r.receives(r.client, "reply")
	if got, want := r.Stats(), (Stats{Accepted: 1, Open: 1, RequestBytes: 3, AnswerBytes: 5}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	r.Cut()
	r.endsEmpty(r.client)
	r.endsEmpty(r.server)
	if open := r.Stats().Open; open != 0 {
		t.Errorf("%d connections are open after Cut", open)
	}
}

func TestRefuseLastsUntilHeal(t *testing.T) {
	r := newRig(t)
	r.Inject(Refuse)
	r.endsEmpty(r.client)
	r.endsEmpty(r.own(net.Dial("tcp", r.Address())))
	r.Heal()
	r.connect()
	send(r.client, "again")
	r.receives(r.server, "again")
}

func TestConnectionThatLostBytesIsCutByHeal(t *testing.T) {
	r := newRig(t)
	r.Inject(BlackHole)
	send(r.client, "up")
	send(r.server, "down")
	r.awaitDropped(6)
	r.Heal()
	r.endsEmpty(r.client)
	r.endsEmpty(r.server)
}

func TestMarkerSplitOverReadsDropsTheAnswerOfItsConnectionOnly(t *testing.T) {
	r := newRig(t)
	fired := r.InjectOn("row", DropAnswers)
	send(r.client, "..ro")
	r.receives(r.server, "..ro")
	send(r.server, "header")
	r.receives(r.client, "header")
	send(r.client, "w..")
	r.receives(r.server, "w..")
	r.awaitFired(fired)
	send(r.server, "stored")
	r.awaitDropped(6)

	r.connect()
	send(r.client, "row")
	r.receives(r.server, "row")
	send(r.server, "duplicate")
	r.receives(r.client, "duplicate")
}

func TestHeldRequestArrivesAfterItsSenderHasGone(t *testing.T) {
	r := newRig(t)
	fired := r.InjectOn("commit", Hold)
	send(r.client, "commit")
	r.client.Close()
	r.awaitFired(fired)
	if passed := r.Stats().RequestBytes; passed != 0 {
		t.Fatalf("%d bytes passed during the hold", passed)
	}
	r.Heal()
	r.receives(r.server, "commit")
	r.endsEmpty(r.server)
}

func TestPointAtMovesNewConnections(t *testing.T) {
	r := newRig(t)
	r.listener = listen(t)
	r.PointAt(r.listener.Addr().String())
	r.endsEmpty(r.client)
	r.connect()
	send(r.client, "hello")
	r.receives(r.server, "hello")
}
