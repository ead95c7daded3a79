package rival

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"strconv"

	"golang.org/x/sync/errgroup"
)

const (
	forwardRows  = 262_144
	forwardPosts = 2 // at a time
)

// Forward joins records and posts them to a Distributed table, so that the
// server parses and routes them, as it does for Vector or Kafka Connect. The
// posts go to the nodes' HTTP addresses in turn.
func Forward(ctx context.Context, source Source, nodes []string, table string) error {
	query := insertQuery(table)
	posts, ctx := errgroup.WithContext(ctx)
	posts.SetLimit(forwardPosts)
	spare := make(chan []byte, forwardPosts+1)
	for range forwardPosts {
		spare <- nil
	}
	var body []byte
	var rows, sent int
	err := source.each(ctx, func(value []byte) {
		if body == nil {
			body = make([]byte, 0, (len(value)+1)*min(forwardRows, source.Rows)*9/8)
		}
		body = append(append(body, value...), '\n')
		if rows++; rows%forwardRows != 0 && rows != source.Rows {
			return
		}
		full, target := body, "http://"+nodes[sent%len(nodes)]+"/?"+query
		posts.Go(func() error {
			defer func() { spare <- full[:0] }()
			return post(ctx, target, full)
		})
		body = <-spare
		sent++
	})
	return cmp.Or(posts.Wait(), err)
}

// insertQuery switches off whatever costs the server time and these records do
// not need.
func insertQuery(table string) string {
	return url.Values{
		"query":                                    {"INSERT INTO " + table + " FORMAT JSONEachRow"},
		"distributed_foreground_insert":            {"1"},
		"async_insert":                             {"0"},
		"insert_deduplicate":                       {"0"},
		"deduplicate_insert":                       {"disable"},
		"network_compression_method":               {"none"},
		"date_time_input_format":                   {"basic"},
		"input_format_null_as_default":             {"0"},
		"input_format_defaults_for_omitted_fields": {"0"},
		// It takes more CPU a row, which pays only if cores are left over.
		"input_format_parallel_parsing": {strconv.FormatBool(runtime.GOMAXPROCS(0) > forwardPosts)},
	}.Encode()
}

func post(ctx context.Context, target string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	message, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("insert: %s: %s", answer.Status, message)
	}
	return err
}
