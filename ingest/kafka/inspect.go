package kafka

import (
	"cmp"
	"context"
	"fmt"
)

// CheckArchive returns the error that EnsureArchive would, and creates nothing.
func (c *Client) CheckArchive(ctx context.Context, topic string) (exists bool, err error) {
	if exists, err := c.usableArchive(ctx, topic); exists || err != nil {
		return exists, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers, err := c.admin.ValidateCreateTopics(ctx, 1, -1, nil, topic)
	if err = cmp.Or(err, answers.Error()); err != nil {
		return false, fmt.Errorf("topic %s does not exist, and creating it would fail: %w", topic, err)
	}
	return false, nil
}
