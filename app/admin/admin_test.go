package admin

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestAnswers(t *testing.T) {
	const get, own = http.MethodGet, "http://127.0.0.1:9464"
	for _, c := range []struct {
		method, url    string
		pprof, exposed bool
		want           int
	}{
		{method: get, url: own + "/", want: 200},
		{method: get, url: own + "/healthz", want: 200},
		{method: get, url: own + "/readyz", want: 503},
		{method: get, url: own + "/nothing", want: 404},
		{method: http.MethodPost, url: own + "/status", want: 405},
		{method: get, url: own + "/debug/pprof/heap", want: 404},
		{method: get, url: own + "/debug/pprof/heap", pprof: true, want: 200},
		{method: get, url: own + "/debug/pprof/cmdline", pprof: true, want: 404},
		{method: get, url: "http://proxy.example/metrics", want: 200},
		{method: get, url: "http://proxy.example/healthz", want: 200},
		{method: get, url: "http://proxy.example/status", want: 200},
		{method: get, url: "http://LocalHost:8080/debug/pprof/", pprof: true, want: 200},
		{method: get, url: "http://[::1]/debug/pprof/", pprof: true, want: 200},
		{method: get, url: "http://ingest-1:9464/debug/pprof/", pprof: true, want: 200},
		{method: get, url: "http://site.example:9464/debug/pprof/heap", pprof: true, want: 403},
		{method: get, url: "http://site.example:9464/debug/pprof/trace", pprof: true, want: 403},
		{method: get, url: "http://site.example:9464/debug/pprof/", pprof: true, exposed: true, want: 200},
	} {
		nothing := func() any { return nil }
		o := Options{
			Listen: "ingest-1:9464", Pprof: c.pprof, Metrics: prometheus.NewRegistry(),
			Status: nothing, History: nothing, Ready: func() error { return errors.New("draining") },
		}
		answer := httptest.NewRecorder()
		if o.handler(!c.exposed).ServeHTTP(answer, httptest.NewRequest(c.method, c.url, nil)); answer.Code != c.want {
			t.Errorf("%+v gives %d", c, answer.Code)
		}
	}
}
