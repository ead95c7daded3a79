package kafka

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *rig) commit() error {
	offset := Committed{Position: Position{Offset: 7, LeaderEpoch: -1}, Metadata: "text", TopicID: r.topicID()}
	return r.client.Commit(Generation{Number: -1}, map[Partition]Committed{{topic, 0}: offset, {topic, 1}: offset})
}

func TestCommittedOffsetsComeBackWithTheirMetadata(t *testing.T) {
	r := newRig(t)
	if offsets, err := r.client.Offsets(r.ctx); err != nil || len(offsets) > 0 {
		t.Errorf("a new group has %v, %v", offsets, err)
	}
	r.must(r.commit())
	offsets, err := r.client.Offsets(r.ctx)
	if got := offsets[Partition{topic, 1}]; err != nil || len(offsets) != 2 || got.Offset != 7 || got.Metadata != "text" {
		t.Errorf("%v, %v", offsets, err)
	}
}

func TestCommitFailsIfOnlyItsLastPartitionDoes(t *testing.T) {
	r := newRig(t)
	for refusal, want := range map[*kerr.Error]error{
		kerr.OffsetMetadataTooLarge: kerr.OffsetMetadataTooLarge,
		kerr.UnknownMemberID:        kerr.UnknownMemberID,
		kerr.IllegalGeneration:      ErrRebalancing,
		kerr.RebalanceInProgress:    ErrRebalancing,
	} {
		r.cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			answer := request.ResponseKind().(*kmsg.OffsetCommitResponse)
			answer.Topics = []kmsg.OffsetCommitResponseTopic{{Topic: topic, TopicID: request.(*kmsg.OffsetCommitRequest).Topics[0].TopicID,
				Partitions: []kmsg.OffsetCommitResponseTopicPartition{{Partition: 0}, {Partition: 1, ErrorCode: refusal.Code}}}}
			return answer, nil, true
		})
		if err := r.commit(); !errors.Is(err, want) {
			t.Errorf("%s gave %v", refusal.Message, err)
		}
	}
}

func TestCommitIsSentOnceWhenItsConnectionIsCut(t *testing.T) {
	r := newRig(t)
	r.must(r.commit())
	var copies atomic.Int32
	r.cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		copies.Add(1)
		return nil, errors.New("cut"), true
	})
	if err := r.commit(); !errors.Is(err, ErrUnanswered) || copies.Load() != 1 {
		t.Errorf("%d copies, and %v", copies.Load(), err)
	}
}

func TestCommitThatFindsNoBrokerCannotArriveLate(t *testing.T) {
	r := newRig(t)
	r.cluster.Close()
	err := r.client.Commit(Generation{Number: -1}, map[Partition]Committed{{topic, 0}: {}})
	if err == nil || errors.Is(err, ErrUnanswered) {
		t.Errorf("the commit gave %v", err)
	}
}
