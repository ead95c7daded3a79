//go:build !containers

package testcluster

import (
	"context"
	"errors"
)

func startContainer(context.Context, program) (container, error) {
	return nil, errors.New(backendVariable + "=containers needs a build with -tags containers, as in make test-containers")
}
