package testcluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/chute-ingest/chute/integration/testcluster/proxy"
)

const (
	loopback = "127.0.0.1"

	// Ports lie below the default ephemeral range of Linux (from 32768) and macOS,
	// so no outgoing connection can take one while its server is down.
	firstPort = 10240
	lastPort  = 32767
)

// site is the folder and the ports of one server. They stay its own across
// restarts, until release.
type site struct {
	dir      string
	releases []func()
}

func newSite(name string) (*site, error) {
	dir, err := os.MkdirTemp("", "chute-"+name+"-")
	if err != nil {
		return nil, err
	}
	return &site{dir: dir, releases: []func(){func() { _ = os.RemoveAll(dir) }}}, nil
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) error {
	return os.WriteFile(s.path(name), []byte(content), 0o600)
}

// reserve picks a free TCP port for each of ports. The UDP port of the same
// number is the lock: every process sees it, and it ends with its holder.
func (s *site) reserve(ports ...*int) error {
	for _, port := range ports {
		var err error
		for range 1000 {
			*port = firstPort + rand.IntN(lastPort-firstPort+1)
			if err = s.lock(*port); err == nil {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("find a free port: %w", err)
		}
	}
	return nil
}

func (s *site) lock(port int) error {
	lock, err := net.ListenPacket("udp", address(port))
	if err != nil {
		return err
	}
	if err := tryListen(port); err != nil {
		return errors.Join(err, lock.Close())
	}
	s.releases = append(s.releases, func() { _ = lock.Close() })
	return nil
}

// tryListen keeps forks out meanwhile: a child would hold the trial listener
// until its exec, and the real one would then find the port taken.
func tryListen(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

// proxyTo starts a proxy in front of target and returns it with its own port.
func (s *site) proxyTo(target string) (*proxy.Proxy, int, error) {
	var front int
	if err := s.reserve(&front); err != nil {
		return nil, 0, err
	}
	p, err := proxy.Start(address(front), target)
	if err != nil {
		return nil, 0, err
	}
	s.releases = append(s.releases, p.Close)
	return p, front, nil
}

func (s *site) release() {
	for _, release := range slices.Backward(s.releases) {
		release()
	}
	s.releases = nil
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
