//go:build containers

package testcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	moby "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
)

// containerRequest shares this machine's network, user and paths with the
// container, so one configuration serves every backend. It goes around the
// image's entrypoint, which would write a configuration of its own.
func containerRequest(p program) testcontainers.ContainerRequest {
	env := map[string]string{}
	for _, variable := range p.env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	mounts := []mount.Mount{{Type: mount.TypeBind, Source: p.dir, Target: p.dir}}
	if dir, ok := downloads(); ok {
		mounts = append(mounts, mount.Mount{Type: mount.TypeBind, Source: dir, Target: dir, ReadOnly: true})
	}
	return testcontainers.ContainerRequest{
		Image:      p.image,
		Entrypoint: p.args,
		Env:        env,
		ConfigModifier: func(c *moby.Config) {
			c.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
			c.WorkingDir = p.dir
		},
		HostConfigModifier: func(c *moby.HostConfig) {
			c.NetworkMode = "host"
			c.Mounts = mounts
		},
	}
}

// downloads returns the folder that nodes read data sets from, if it exists.
func downloads() (string, bool) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", false
	}
	dir := filepath.Join(root, "chute")
	_, err = os.Stat(dir)
	return dir, err == nil
}

// dockerContainer has a client for what testcontainers lacks: pause, SIGKILL and exit status.
type dockerContainer struct {
	api       client.APIClient
	id        string
	terminate func() error
}

func startContainer(ctx context.Context, p program) (container, error) {
	started, err := testcontainers.GenericContainer(ctx, testcontainers.GenericContainerRequest{
		ContainerRequest: containerRequest(p),
		Started:          true,
	})
	terminate := func() error { return testcontainers.TerminateContainer(started, testcontainers.StopTimeout(0)) }
	if err != nil {
		return nil, errors.Join(err, terminate())
	}
	api, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return nil, errors.Join(err, terminate())
	}
	return &dockerContainer{api: api.Client, id: started.GetContainerID(), terminate: terminate}, nil
}

func (c *dockerContainer) follow(output io.Writer) (int, error) {
	ctx := context.Background()
	logs, err := c.api.ContainerLogs(ctx, c.id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: true})
	if err != nil {
		return 0, err
	}
	defer logs.Close()
	if _, err := stdcopy.StdCopy(output, output, logs); err != nil {
		return 0, err
	}
	wait := c.api.ContainerWait(ctx, c.id, client.ContainerWaitOptions{})
	select {
	case exit := <-wait.Result:
		return int(exit.StatusCode), nil
	case err := <-wait.Error:
		return 0, err
	}
}

func (c *dockerContainer) pause() error {
	return unlessEnded(c.api.ContainerPause(context.Background(), c.id, client.ContainerPauseOptions{}))
}

func (c *dockerContainer) unpause() error {
	return unlessEnded(c.api.ContainerUnpause(context.Background(), c.id, client.ContainerUnpauseOptions{}))
}

func (c *dockerContainer) kill() error {
	return unlessEnded(c.api.ContainerKill(context.Background(), c.id, client.ContainerKillOptions{Signal: "KILL"}))
}

// unlessEnded drops the conflict with which Docker answers for a container that does not run.
func unlessEnded[Result any](_ Result, err error) error {
	if errdefs.IsConflict(err) {
		return nil
	}
	return err
}

func (c *dockerContainer) remove() error { return errors.Join(c.terminate(), c.api.Close()) }

func (c *dockerContainer) cpu() (time.Duration, error) {
	answer, err := c.api.ContainerStats(context.Background(), c.id, client.ContainerStatsOptions{})
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	var stats moby.StatsResponse
	err = json.NewDecoder(answer.Body).Decode(&stats)
	return time.Duration(stats.CPUStats.CPUUsage.TotalUsage), err
}
