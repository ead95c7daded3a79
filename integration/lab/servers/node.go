package servers

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Node is a ClickHouse server. Its connections are kept, which makes polling cheap.
type Node struct {
	URL    string // of the HTTP interface
	Native string

	login Login
}

// Login is a ClickHouse account.
type Login struct{ User, Password string }

// Query returns a statement's output, TabSeparated and without its last newline.
func (n *Node) Query(ctx context.Context, sql string) (string, error) {
	// Buffering on the server makes a late exception an HTTP error too.
	return n.post(ctx, sql, url.Values{"wait_end_of_query": {"1"}}, strings.NewReader(sql))
}

// Scan reads the values of a query's one row.
func (n *Node) Scan(ctx context.Context, sql string, into ...any) error {
	output, err := n.Query(ctx, sql)
	if err != nil {
		return err
	}
	_, err = fmt.Sscan(output, into...)
	return err
}

// Exec runs the statements in order.
func (n *Node) Exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := n.Query(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// Insert runs an "INSERT INTO t FORMAT f", and returns when every shard has its rows.
func (n *Node) Insert(ctx context.Context, sql string, data io.Reader) error {
	_, err := n.post(ctx, sql, url.Values{
		"query": {sql}, "async_insert": {"0"}, "distributed_foreground_insert": {"1"},
		"network_compression_method": {"none"}, "input_format_parallel_parsing": {"0"},
	}, io.NopCloser(data))
	return err
}

func (n *Node) post(ctx context.Context, sql string, settings url.Values, body io.Reader) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.URL+"/?"+settings.Encode(), body)
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(n.login.User, n.login.Password)
	request.Header.Set("Accept-Encoding", "identity")
	// Every statement here may be repeated, should the server have closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if answer.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %.200s: %s: %s", n.URL, sql, answer.Status, strings.TrimSpace(string(text)))
	}
	return strings.TrimSuffix(string(text), "\n"), err
}

// Literal quotes text for SQL.
func Literal(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}
