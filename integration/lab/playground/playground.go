// Package playground runs a broker and two shards for trying chute by hand. An
// HTTP front takes SQL and records, so that curl is the only client needed.
package playground

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/chute-ingest/chute/integration/testcluster"
	"github.com/chute-ingest/chute/internal/terminal"
)

const (
	topic       = "events"
	partitions  = 4
	largestBody = 256 << 20
)

const config = `kafka:
  brokers: [%q]
clickhouse:
  addresses: [%q]
pipelines:
  - name: events
    topics: [events]
    table: default.events    # the Distributed table
`

const guide = `
A broker is at %[2]s, and the two shards of cluster main are at %[3]s.
In another terminal, make tables of your own design. /ddl runs one statement on every node:

curl %[1]s/ddl -d 'CREATE TABLE events_local (user_id UInt64, page String)
  ENGINE = MergeTree ORDER BY user_id SETTINGS non_replicated_deduplication_window = 10000'
curl %[1]s/ddl -d 'CREATE TABLE events AS events_local
  ENGINE = Distributed(main, default, events_local, intHash64(user_id))'

Send records, one a line (or --data-binary @FILE), and run chute. If your topic or
your table has another name than events, change it in the configuration:

curl %[1]s/topics/events --data-binary '{"user_id": 7, "page": "/home"}'
curl -so bin/playground.yaml %[1]s/chute.yaml
bin/chute check --config bin/playground.yaml
bin/chute run --config bin/playground.yaml

A batch is written after 5 seconds. In a third terminal, /sql asks the first node:

curl %[1]s/sql -d 'SELECT _shard_num, * FROM events'

Ready. Ctrl-C ends the servers and removes their data.
`

// Run serves on a loopback port until ctx ends, and then removes the servers.
func Run(ctx context.Context, port uint16, out, progress io.Writer) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w; --port names another", err)
	}
	defer listener.Close()
	fmt.Fprintln(progress, "Starting two ClickHouse nodes and a broker (the first run downloads the ClickHouse engine)")
	cluster, err := testcluster.Start(ctx, testcluster.Options{Version: testcluster.Newest, Shards: 2, Broker: testcluster.BrokerOptions{Kind: testcluster.Kfake}})
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := cluster.Broker.CreateTopic(ctx, topic, partitions, nil); err != nil {
		return err
	}
	server := &http.Server{Handler: front{cluster}.handler(), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	fmt.Fprintf(out, guide, listener.Addr(), cluster.Broker.Address(), strings.Join(cluster.Addresses(), " and "))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type front struct{ cluster *testcluster.Cluster }

func (f front) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /chute.yaml", action(f.config))
	mux.Handle("POST /ddl", action(f.onEveryNode))
	mux.Handle("POST /sql", action(f.onFirstNode))
	mux.Handle("POST /topics/{topic}", action(f.produce))
	// A page that is open in the user's browser may not send SQL.
	return http.NewCrossOriginProtection().Handler(mux)
}

// action answers a request's body with lines of text.
type action func(r *http.Request, body []byte) (string, error)

func (a action) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer string
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largestBody))
	if err == nil {
		answer, err = a(r, bytes.TrimPrefix(body, []byte("\uFEFF")))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if answer != "" {
		fmt.Fprintln(w, strings.TrimSuffix(answer, "\n"))
	}
}

func (f front) config(*http.Request, []byte) (string, error) {
	return fmt.Sprintf(config, f.cluster.Broker.Address(), f.cluster.Nodes[0].Address()), nil
}

func (f front) onEveryNode(r *http.Request, sql []byte) (string, error) {
	return fmt.Sprintf("done on %d nodes", len(f.cluster.Nodes)), f.cluster.Exec(r.Context(), string(sql))
}

func (f front) onFirstNode(r *http.Request, sql []byte) (string, error) {
	return f.cluster.Nodes[0].Query(r.Context(), string(sql))
}

// produce makes a record of each line that is not blank, and the topic if it is new.
func (f front) produce(r *http.Request, body []byte) (string, error) {
	var records [][]byte
	for line := range bytes.Lines(body) {
		if line = bytes.TrimRight(line, "\r\n"); len(bytes.Trim(line, " ")) > 0 {
			records = append(records, line)
		}
	}
	name, broker := r.PathValue("topic"), f.cluster.Broker
	if err := broker.CreateTopic(r.Context(), name, partitions, nil); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return "", err
	}
	return terminal.Count(len(records), "record") + " sent to " + name, broker.ProduceValues(r.Context(), name, slices.Values(records))
}
