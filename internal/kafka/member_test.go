package kafka

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// tally is a Listener that keeps what it has been told.
type tally struct {
	mu    sync.Mutex
	owned map[Partition]bool
	fault error
}

func (t *tally) Assigned(added []Partition, _ Generation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range added {
		t.owned[p] = true
	}
}

func (t *tally) Revoked(partitions []Partition) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range partitions {
		delete(t.owned, p)
	}
}

func (t *tally) Failed(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fault = err
}

func (r *rig) join(client *Client, label string) (member *tally, leave func()) {
	member = &tally{owned: map[Partition]bool{}}
	leave, err := client.Join(label, member)
	r.must(err)
	leave = sync.OnceFunc(leave)
	r.Cleanup(leave)
	return member, leave
}

func (r *rig) awaitOwned(member *tally, want ...Partition) {
	r.Helper()
	r.await("an assignment", func() bool {
		member.mu.Lock()
		defer member.mu.Unlock()
		return slices.Equal(Sorted(member.owned), want)
	})
}

func TestADeletedTopicIsRevokedAndAssignedAgainWhenItReturns(t *testing.T) {
	r := newRig(t)
	r.must(r.cluster.CreateTopic("other", 2, nil))
	member, _ := r.join(r.newClient("", topic, "other"), "label")
	r.awaitOwned(member, Partition{topic, 0}, Partition{topic, 1}, Partition{"other", 0}, Partition{"other", 1})
	r.must(r.cluster.DeleteTopic("other"))
	r.awaitOwned(member, Partition{topic, 0}, Partition{topic, 1})
	r.must(r.cluster.CreateTopic("other", 1, nil))
	r.awaitOwned(member, Partition{topic, 0}, Partition{topic, 1}, Partition{"other", 0})
}

func TestAStaticMemberThatReturnsForOtherTopicsGetsOnlyThose(t *testing.T) {
	r := newRig(t)
	r.must(r.cluster.CreateTopic("other", 1, nil))
	member, leave := r.join(r.newClient("one", topic), "label")
	r.awaitOwned(member, Partition{topic, 0}, Partition{topic, 1})
	leave()
	member, _ = r.join(r.newClient("one", "other"), "label")
	r.awaitOwned(member, Partition{"other", 0})
}

func TestAStaticMemberWithANewLabelJoinsAsANewMember(t *testing.T) {
	r := newRig(t)
	var departures atomic.Int32
	r.cluster.ControlKey(kmsg.LeaveGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		departures.Add(1)
		return nil, nil, false
	})
	client := r.newClient("one", topic)
	for i, label := range []string{"old", "old", "new"} {
		member, leave := r.join(client, label)
		r.awaitOwned(member, Partition{topic, 0}, Partition{topic, 1})
		members, err := client.Members(r.ctx)
		if err != nil || len(members) != 1 || members[0].Label != label || int(departures.Load()) != i/2 {
			t.Errorf("join %d: %v after %d departures, %v", i, members, departures.Load(), err)
		}
		leave()
	}
}

func TestTheHolderOfAnInstanceIDIsListedAndFencedByTheNext(t *testing.T) {
	r := newRig(t)
	earlier, _ := r.join(r.newClient("one", topic), "earlier")
	r.awaitOwned(earlier, Partition{topic, 0}, Partition{topic, 1})
	later := r.newClient("one", topic)
	if members, err := later.Members(r.ctx); err != nil || len(members) != 1 || members[0].Label != "earlier" {
		t.Errorf("%v, %v", members, err)
	}
	r.join(later, "later")
	r.await("the fence", func() bool {
		earlier.mu.Lock()
		defer earlier.mu.Unlock()
		return errors.Is(earlier.fault, ErrFenced) && len(earlier.owned) == 0
	})
}
