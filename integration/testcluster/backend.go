package testcluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/chute-ingest/chute/integration/internal/process"
)

const backendVariable = "CHUTE_BACKEND"

// inContainers reports whether ClickHouse, Keeper and Apache Kafka run from their images.
func inContainers() (bool, error) {
	switch name := os.Getenv(backendVariable); strings.ToLower(strings.TrimSpace(name)) {
	case "", "processes":
		return false, nil
	case "containers":
		return true, nil
	default:
		return false, fmt.Errorf("%s is %q; want processes or containers", backendVariable, name)
	}
}

// program is what a server runs. The backends differ in nothing else.
type program struct {
	image string // empty for a process of this machine
	args  []string
	env   []string // NAME=value, added to the environment of this process or the image
	dir   string   // the working directory, and all that a container may write of this machine
}

// run is one run of a program, as a process or in a container.
type run interface {
	Kill()
	Freeze()
	Thaw()
	Wait(ctx context.Context) (int, error)
	Await(ctx context.Context, ready func(context.Context) error) error
	Log() string
	Tail() string
	Usage() (Usage, error)
}

// start appends the program's output to the file at logPath.
func (p program) start(ctx context.Context, name, logPath string) (run, error) {
	if p.image != "" {
		c, err := startContainer(ctx, p)
		if err != nil {
			return nil, fmt.Errorf("start %s from %s: %w", name, p.image, err)
		}
		return watchContainer(name, logPath, c)
	}
	cmd := exec.Command(p.args[0], p.args[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), p.env...)
	return process.Start(name, logPath, cmd)
}

// complete runs the program to its end. A failure quotes the end of its output.
func (p program) complete(ctx context.Context, name, logPath string) error {
	r, err := p.start(ctx, name, logPath)
	if err != nil {
		return err
	}
	defer r.Kill()
	status, err := r.Wait(ctx)
	if err == nil && status != 0 {
		return fmt.Errorf("%s ended with status %d:\n%s", name, status, r.Tail())
	}
	return err
}
