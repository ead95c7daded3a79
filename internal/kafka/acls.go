package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// MissingACLs names what the brokers would not let this principal do: read the
// topics, join the group, or write to letterTopic. It tries none of it, and cannot
// tell for a topic that does not exist yet.
func (c *Client) MissingACLs(ctx context.Context, letterTopic string) (missing []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// From version 6 on, the answer for a group that does not exist yet leaves out the operations.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.DescribeGroups.Int16(), 5)
	client, err := c.newClient(kgo.MaxVersions(versions))
	if err != nil {
		return nil, err
	}
	defer client.Close()

	ofTopics := metadataRequest(append([]string{letterTopic}, c.options.Topics...))
	ofTopics.IncludeTopicAuthorizedOperations = true
	topics, err := ofTopics.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("ask for the rights on the topics: %w", err)
	}
	for _, topic := range topics.Topics {
		if topic.Topic == nil {
			continue
		}
		needed := kmsg.ACLOperationRead
		if *topic.Topic == letterTopic {
			needed = kmsg.ACLOperationWrite
		}
		if topic.ErrorCode == kerr.TopicAuthorizationFailed.Code || denies(topic.AuthorizedOperations, needed) {
			missing = append(missing, fmt.Sprintf("%s on topic %s", needed, *topic.Topic))
		}
	}

	ofGroup := kmsg.NewPtrDescribeGroupsRequest()
	ofGroup.Groups, ofGroup.IncludeAuthorizedOperations = []string{c.options.Group}, true
	groups, err := ofGroup.RequestWith(ctx, client)
	denied := errors.Is(err, kerr.GroupAuthorizationFailed)
	if err != nil && !denied {
		return nil, fmt.Errorf("ask for the rights on group %s: %w", c.options.Group, err)
	}
	if err == nil && len(groups.Groups) == 1 {
		group := groups.Groups[0]
		denied = group.ErrorCode == kerr.GroupAuthorizationFailed.Code || denies(group.AuthorizedOperations, kmsg.ACLOperationRead)
	}
	if denied {
		missing = append(missing, fmt.Sprintf("%s on group %s", kmsg.ACLOperationRead, c.options.Group))
	}
	return missing, nil
}

// denies reads a bit field of operations. A broker that fills it in at all lists DESCRIBE, which it has just allowed.
func denies(operations int32, needed kmsg.ACLOperation) bool {
	return operations&(1<<kmsg.ACLOperationDescribe) != 0 && operations&(1<<needed) == 0
}
