package testcluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Exec runs one statement as the default user.
func (n *Node) Exec(ctx context.Context, sql string) error {
	_, err := n.Query(ctx, sql)
	return err
}

// Query returns a statement's output without its last newline: TabSeparated,
// unless the statement names a FORMAT. An error holds the server's message.
func (n *Node) Query(ctx context.Context, sql string) (string, error) {
	// Buffering on the server makes a late exception an HTTP error too.
	text, err := readAll(n.post(ctx, sql, url.Values{"wait_end_of_query": {"1"}}, strings.NewReader(sql)))
	return strings.TrimSuffix(text, "\n"), err
}

// Insert runs an "INSERT INTO t FORMAT f" and streams data to it.
func (n *Node) Insert(ctx context.Context, sql string, data io.Reader) error {
	_, err := readAll(n.post(ctx, sql, url.Values{"query": {sql}, "async_insert": {"0"}}, io.NopCloser(data)))
	return err
}

// Stream returns a statement's output as it is produced; the caller closes it.
// An exception after the first bytes is an error from Read.
func (n *Node) Stream(ctx context.Context, sql string) (io.ReadCloser, error) {
	return n.post(ctx, sql, nil, strings.NewReader(sql))
}

func (n *Node) post(ctx context.Context, sql string, settings url.Values, body io.Reader) (io.ReadCloser, error) {
	answer, err := request(ctx, http.MethodPost, "http://"+n.HTTPAddress()+"/?"+settings.Encode(), body)
	if err != nil {
		return nil, fmt.Errorf("%s: %.200s: %w", n.name, sql, err)
	}
	return answer, nil
}

// request returns the body of a 200 answer, and any other answer as an error.
func request(ctx context.Context, method, target string, body io.Reader) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return nil, err
	}
	req.Close = true // A kept connection would fail the first request after a restart.
	req.Header.Set("Accept-Encoding", "identity")
	answer, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusOK {
		defer answer.Body.Close()
		message, _ := io.ReadAll(answer.Body) // The status alone is still the error.
		return nil, fmt.Errorf("%s: %s", answer.Status, strings.TrimSpace(string(message)))
	}
	return answer.Body, nil
}

func readAll(body io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return string(text), err
}
