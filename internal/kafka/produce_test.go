package kafka

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestProduceFitsItsBatchesToTheTopicsLimit(t *testing.T) {
	r := newRig(t)
	r.must(r.cluster.CreateTopic("small", 1, map[string]string{"max.message.bytes": "3000"}))
	var records []*kgo.Record
	for value := range slices.Chunk(noise(100*2000), 2000) {
		records = append(records, &kgo.Record{Topic: "small", Value: value})
	}
	r.must(r.client.Produce(r.ctx, records))
	if stored := r.cluster.PartitionInfo("small", 0).HighWatermark; stored < 100 {
		t.Errorf("%d records are stored", stored)
	}
	if err := r.client.Produce(r.ctx, []*kgo.Record{{Topic: "small", Value: noise(4000)}}); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("a record over the limit gave %v", err)
	}
}

func TestEnsureLetterTopicGoesOnWithoutTheSettingsOnlyIfItMayNotReadThem(t *testing.T) {
	r := newRig(t)
	for refusal, want := range map[*kerr.Error]error{kerr.TopicAuthorizationFailed: nil, kerr.UnknownServerError: kerr.UnknownServerError} {
		r.cluster.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			answer := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
			answer.Resources = []kmsg.DescribeConfigsResponseResource{{ErrorCode: refusal.Code, ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}
			return answer, nil, true
		})
		if err := r.client.EnsureLetterTopic(r.ctx, topic); !errors.Is(err, want) {
			t.Errorf("%s gave %v", refusal.Message, err)
		}
	}
}
