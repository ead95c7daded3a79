// Package admin serves the daemon's metrics, health, status and live page over
// HTTP. It changes nothing, and its Go code knows nothing of what it shows.
package admin

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Options say where to listen and what to show. Any goroutine may call the functions.
type Options struct {
	Listen  string
	Pprof   bool
	Metrics prometheus.Gatherer
	// Status and History return the documents at /status and /history.
	Status, History func() any
	// Ready says why the instance is not ready. That it returns at all shows that the daemon is alive.
	Ready func() error
}

// Serve answers in the background until stop is called.
func Serve(o Options) (stop func(), err error) {
	listener, err := net.Listen("tcp", o.Listen) // binding does not wait
	if err != nil {
		return nil, fmt.Errorf("admin.listen: %w", err)
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	server := &http.Server{Handler: o.handler(bound.IP.IsLoopback()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

func (o Options) handler(onLoopback bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", newPage())
	// One series at fault must not take the others with it.
	mux.Handle("GET /metrics", promhttp.HandlerFor(o.Metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	mux.Handle("GET /status", document(o.Status, "  "))
	mux.Handle("GET /history", document(o.History, ""))
	// Alive is all it says: a restart would not cure an outage of Kafka or ClickHouse.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_ = o.Ready()
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := o.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	if o.Pprof {
		// Profiles hold call stacks and sizes, and none of the memory's content. The command line is left out.
		for name, profile := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			mux.HandleFunc("GET /debug/pprof/"+name, func(w http.ResponseWriter, r *http.Request) {
				if onLoopback && !o.isOwnName(r.Host) {
					http.Error(w, "on loopback, profiles are served only to localhost, an IP address or the host in admin.listen", http.StatusForbidden)
					return
				}
				profile(w, r)
			})
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

// isOwnName keeps out a web site that has pointed its own name at loopback. Scrapes
// and probes are not held to it, as they come through proxies under any name.
func (o Options) isOwnName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host == "" || strings.EqualFold(host, "localhost") || strings.EqualFold(host, (&url.URL{Host: o.Listen}).Hostname())
}

func document(content func() any, indent string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", indent)
		_ = encoder.Encode(content()) // fails only when the client has gone
	}
}
