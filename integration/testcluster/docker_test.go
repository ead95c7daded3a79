//go:build containers

package testcluster

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	moby "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

func TestContainerSharesNetworkUserAndPaths(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	p := program{image: "image:1", args: []string{"server", "--flag"}, env: []string{"A=b=c"}, dir: "/a:site"}
	downloads := filepath.Join(cache, "chute")
	mounts := func() string {
		var host moby.HostConfig
		containerRequest(p).HostConfigModifier(&host)
		equal(t, "host network", host.NetworkMode.IsHost(), true)
		var list []string
		for _, m := range host.Mounts {
			equal(t, "bound at its own path", m.Type == mount.TypeBind && m.Source == m.Target, true)
			list = append(list, fmt.Sprint(m.Source, " read-only=", m.ReadOnly))
		}
		return strings.Join(list, ", ")
	}
	equal(t, "mounts before any download", mounts(), "/a:site read-only=false")
	Check(t, os.Mkdir(downloads, 0o700))
	equal(t, "mounts", mounts(), "/a:site read-only=false, "+downloads+" read-only=true")

	request := containerRequest(p)
	var config moby.Config
	request.ConfigModifier(&config)
	equal(t, "image", request.Image, p.image)
	equal(t, "user", config.User, fmt.Sprint(os.Getuid(), ":", os.Getgid()))
	equal(t, "directory", config.WorkingDir, p.dir)
	equal(t, "command", slices.Equal(request.Entrypoint, p.args), true)
	equal(t, "environment", maps.Equal(request.Env, map[string]string{"A": "b=c"}), true)
}

func TestDockerAnswersAreUnderstood(t *testing.T) {
	frame := func(stream byte, text string) string {
		return string(binary.BigEndian.AppendUint32([]byte{stream, 0, 0, 0}, uint32(len(text)))) + text
	}
	mux := http.NewServeMux()
	answer := func(action, query string, status int, body string) {
		mux.HandleFunc("/{version}/containers/id/"+action, func(w http.ResponseWriter, r *http.Request) {
			equal(t, action+" has "+query, strings.Contains(r.URL.RawQuery, query), true)
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	answer("logs", "follow=1", http.StatusOK, frame(1, "out\n")+frame(2, "err\n"))
	answer("wait", "", http.StatusOK, `{"StatusCode":70}`)
	answer("stats", "stream=false", http.StatusOK, `{"cpu_stats":{"cpu_usage":{"total_usage":2000000000}}}`)
	answer("kill", "signal=KILL", http.StatusConflict, "not running")
	answer("pause", "", http.StatusInternalServerError, "no freezer")
	answer("unpause", "", http.StatusNoContent, "")
	mock := httptest.NewServer(mux)
	defer mock.Close()
	api, err := client.New(client.WithHost("tcp://"+mock.Listener.Addr().String()), client.WithAPIVersion(client.MaxAPIVersion))
	Check(t, err)
	c := &dockerContainer{api: api, id: "id"}

	var output strings.Builder
	status, err := c.follow(&output)
	Check(t, err)
	equal(t, "output and status", fmt.Sprint(output.String(), status), "out\nerr\n70")
	cpu, err := c.cpu()
	Check(t, err)
	equal(t, "CPU", cpu, 2*time.Second)
	Check(t, c.kill())
	Check(t, c.unpause())
	failsWith(t, c.pause(), "no freezer")
}
