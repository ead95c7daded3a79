package kafka

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/chute-ingest/chute/integration/testcluster/certs"
	"github.com/chute-ingest/chute/internal/secret"
	"github.com/chute-ingest/chute/internal/tlsconn"
)

func (r *rig) securedClient(s Security, rack string) *Client {
	client, err := New(Options{Brokers: r.cluster.ListenAddrs(), Group: "group", Topics: []string{topic}, SessionTimeout: 3 * time.Second, Security: s, Rack: rack})
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

// expectLogin wants a new client to get the topic if want is empty, and else an error that holds want and no planted secret.
func (r *rig) expectLogin(s Security, want string) {
	r.Helper()
	topics, err := r.securedClient(s, "").Topics(r.ctx, []string{topic})
	if want == "" && len(topics) != 1 || !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "planted") {
		r.Errorf("got %v, %v; want %q", topics, err, want)
	}
}

// judgeLogins has the cluster offer a mechanism of one step that kfake lacks.
func (r *rig) judgeLogins(mechanism string, judge func(message string) (answer string, ok bool)) {
	r.cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	r.cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		answer, ok := judge(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
		if response.SASLAuthBytes = []byte(answer); !ok {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
}

func mutualTLS(a *certs.Authority, subject string) *tlsconn.Options {
	pair := a.Issue(subject)
	return &tlsconn.Options{CA: secret.Text(a.Certificate), Certificate: secret.Text(pair.Certificate), Key: secret.Text(pair.Key)}
}

func TestPasswordMechanismsOverMutualTLS(t *testing.T) {
	authority, mechanisms := certs.NewAuthority("ca"), []string{Plain, ScramSHA256, ScramSHA512}
	options := []kfake.Opt{kfake.TLS(authority.Server(true, "127.0.0.1")), kfake.EnableSASL()}
	for _, name := range mechanisms {
		options = append(options, kfake.Superuser(name, "user of "+name, "planted, =é"))
	}
	r := newRig(t, options...)
	for _, name := range mechanisms {
		r.expectLogin(Security{TLS: mutualTLS(authority, "chute"), SASL: SASL{Mechanism: name, User: "user of " + name, Password: "planted, =é"}}, "")
	}
}

func TestRotationReachesAMemberThatStaysInItsGroup(t *testing.T) {
	authority := certs.NewAuthority("ca")
	var mu sync.Mutex
	var serials []string
	var password string
	server := authority.Server(true, "127.0.0.1")
	server.VerifyConnection = func(state tls.ConnectionState) error {
		mu.Lock()
		defer mu.Unlock()
		serials = append(serials, state.PeerCertificates[0].SerialNumber.String())
		return nil
	}
	r := newRig(t, kfake.TLS(server))
	r.judgeLogins(Plain, func(message string) (string, bool) {
		mu.Lock()
		defer mu.Unlock()
		password = strings.TrimPrefix(message, "\x00chute\x00")
		return "", true
	})
	login := func(password secret.Text) Security {
		return Security{TLS: mutualTLS(authority, "chute"), SASL: SASL{Mechanism: Plain, User: "chute", Password: password}}
	}
	client := r.securedClient(login("old"), "")
	member, _ := r.join(client, "label")
	r.awaitOwned(member, Partition{topic, 0}, Partition{topic, 1})
	before, err := client.describeGroup(r.ctx, "group")
	r.must(err)

	r.must(client.Rotate(login("new")))
	var heartbeats atomic.Int32
	r.cluster.ControlKey(kmsg.Heartbeat.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		return nil, fmt.Errorf("cut"), heartbeats.Add(1) == 1
	})
	r.await("heartbeats on a new connection", func() bool { return heartbeats.Load() > 2 })
	after, err := client.describeGroup(r.ctx, "group")
	r.must(err)
	mu.Lock()
	defer mu.Unlock()
	if password != "new" || len(slices.Compact(serials)) != 2 || len(after.Members) != 1 || after.Members[0].MemberID != before.Members[0].MemberID {
		t.Errorf("password %q, certificates %v, members %v and then %v", password, serials, before.Members, after.Members)
	}
}

func TestOnlySecretsOfTheSamePrincipalRotate(t *testing.T) {
	authority := certs.NewAuthority("ca")
	options := func() Options {
		return Options{Security: Security{TLS: mutualTLS(authority, "chute"), SASL: SASL{Mechanism: Plain, User: "u", Password: "p"}}}
	}
	for name, c := range map[string]struct {
		change func(*Security)
		want   bool
	}{
		"password":      {func(s *Security) { s.SASL.Password = "q" }, true},
		"client secret": {func(s *Security) { s.SASL.OAuth.ClientSecret = "q" }, true},
		"authority":     {func(s *Security) { s.TLS = mutualTLS(certs.NewAuthority("next"), "chute") }, true},
		"subject":       {func(s *Security) { s.TLS = mutualTLS(authority, "other") }, false},
		"user":          {func(s *Security) { s.SASL.User = "v" }, false},
		"mechanism":     {func(s *Security) { s.SASL.Mechanism = ScramSHA256 }, false},
		"verification":  {func(s *Security) { s.TLS.InsecureSkipVerify = true }, false},
		"no TLS":        {func(s *Security) { s.TLS = nil }, false},
	} {
		next := options()
		if c.change(&next.Security); options().CanRotateTo(next) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestAReaderUsesAFollowerInItsRackAndAReplayTheLeader(t *testing.T) {
	const leader, follower, held = 0, 1, 10
	r := newRig(t, kfake.NumBrokers(2))
	r.must(r.cluster.MoveTopicPartition(topic, 0, leader))
	r.cluster.SetFollowers(topic, 0, []int32{follower})
	r.produce(2, held/2, []byte("x"))
	topicID := r.topicID()
	var fromFollower atomic.Int32
	var followerFailed atomic.Bool
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(generic kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		request, answer := generic.(*kmsg.FetchRequest), kmsg.NewFetchResponseTopicPartition()
		switch atFollower := r.cluster.CurrentNode() == follower; {
		case atFollower && followerFailed.Load():
			answer.ErrorCode = kerr.OffsetOutOfRange.Code
		case atFollower:
			fromFollower.Add(1)
			return nil, nil, false
		case request.Rack == "near":
			answer.PreferredReadReplica = follower
		default:
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topic, TopicID: topicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, len(request.Topics) > 0
	})

	client, p := r.securedClient(Security{}, "near"), Partition{topic, 0}
	if records, next, err := client.Fetch(r.ctx, p, topicID, 0, 1<<20); len(records) != held || next != held || fromFollower.Load() > 0 {
		t.Errorf("a replay has read %d records up to %d, with %d requests to the follower: %v", len(records), next, fromFollower.Load(), err)
	}
	reader, err := client.Follow(map[Partition]Position{p: {LeaderEpoch: -1}}, 1<<20)
	r.must(err)
	defer reader.Close()
	var next int64
	readTo := func(end int64) {
		for next < end {
			r.poll(reader, func(records []*kgo.Record) { next = r.expectRun(records, next, testBudget) })
		}
	}
	if readTo(held); fromFollower.Load() == 0 {
		t.Error("the reader has stayed with the leader")
	}
	// A follower that lacks an offset is no gap in the log, although the leader still prefers it.
	followerFailed.Store(true)
	for range 3 {
		r.produce(1, held, []byte("x"))
		readTo(next + held)
	}
}
