package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
)

func iamMechanism() sasl.Mechanism { return mskiam.ManagedStreamingIAM(new(awsChain).auth) }

// awsChain finds credentials as the AWS SDK does by default.
type awsChain struct {
	mu sync.Mutex
	// renewing is kept for credentials that expire, which it caches and renews.
	// Others are looked up at every login, so that a rewritten file counts.
	renewing aws.CredentialsProvider
}

func (c *awsChain) auth(ctx context.Context) (mskiam.Auth, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	provider := c.renewing
	if provider == nil {
		config, err := awsconfig.LoadDefaultConfig(ctx)
		if err != nil {
			return mskiam.Auth{}, fmt.Errorf("read the AWS configuration: %w", err)
		}
		provider = config.Credentials
	}
	found, err := provider.Retrieve(ctx)
	if _, ofProcess := errors.AsType[*processcreds.ProviderError](err); ofProcess {
		err = errors.New("credential_process has failed, or has not printed credentials") // the SDK quotes its output
	}
	if err != nil {
		return mskiam.Auth{}, fmt.Errorf("find AWS credentials: %w", err)
	}
	if found.CanExpire {
		c.renewing = provider
	}
	return mskiam.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken, UserAgent: "chute"}, nil
}
