package rival

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strconv"

	"golang.org/x/sync/errgroup"
)

const forwardPosts = 2 // at a time

// Target is a Distributed table, and how records are posted to it.
type Target struct {
	Nodes          []string // HTTP addresses, used in turn
	Table          string
	Format, Schema string // as chute names the format; the schema's text
	PostRows       int
}

// Forward joins records and posts them to a Distributed table, so that the
// server parses and routes them, as it does for Vector or Kafka Connect.
func Forward(ctx context.Context, source Source, to Target) error {
	framing, err := newFraming(to.Format, to.Schema)
	if err != nil {
		return err
	}
	query := insertQuery(to.Table, framing)
	posts, ctx := errgroup.WithContext(ctx)
	posts.SetLimit(forwardPosts)
	spare := make(chan []byte, forwardPosts+1)
	for range forwardPosts {
		spare <- nil
	}
	var body []byte
	var rows, sent int
	err = source.each(ctx, func(value []byte) {
		if body == nil {
			body = make([]byte, 0, (len(value)+1)*min(to.PostRows, source.Rows)*9/8)
		}
		body = framing.join(body, value)
		if rows++; rows%to.PostRows != 0 && rows != source.Rows {
			return
		}
		full, target := body, "http://"+to.Nodes[sent%len(to.Nodes)]+"/?"+query
		parts := framing.wrap(full, rows-sent*to.PostRows)
		posts.Go(func() error {
			defer func() { spare <- full[:0] }()
			return post(ctx, target, parts)
		})
		body = <-spare
		sent++
	})
	return cmp.Or(posts.Wait(), err)
}

// insertQuery switches off whatever costs the server time and these records do
// not need.
func insertQuery(table string, f framing) string {
	query := url.Values{
		"query":                                    {"INSERT INTO " + table + " FORMAT " + f.serverFormat},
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
	}
	maps.Copy(query, f.settings)
	return query.Encode()
}

func post(ctx context.Context, target string, body net.Buffers) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, &body)
	if err != nil {
		return err
	}
	for _, part := range body {
		request.ContentLength += int64(len(part))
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
