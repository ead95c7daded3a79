package lab

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chute-ingest/chute/integration/testcluster"
)

// startPlayground returns the guide that it prints. At the end it must exit with 0.
func startPlayground(t *testing.T) (guide string) {
	needEngine(t)
	ctx, interrupt := context.WithCancel(t.Context())
	output, out := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer out.CloseWithError(io.EOF)
		status <- Run(ctx, []string{"playground", "--port", "0"}, out, out)
	}()
	t.Cleanup(func() {
		interrupt()
		if rest, _ := io.ReadAll(output); <-status != 0 {
			t.Errorf("the playground failed:\n%s%s", guide, rest)
		}
	})
	for lines := bufio.NewScanner(output); !strings.Contains(guide, "\nReady.") && lines.Scan(); {
		guide += lines.Text() + "\n"
	}
	return guide
}

func TestThePlaygroundsGuideLeadsToRows(t *testing.T) {
	guide := startPlayground(t)
	posts := regexp.MustCompile(`curl (\S+?)(/\S+) (?:-d|--data-binary) '([^']+)'`).FindAllStringSubmatch(guide, -1)
	if len(posts) != 4 {
		t.Fatalf("want two tables, a record and a query in:\n%s", guide)
	}
	ask := func(method, path, body string, status int) string {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+posts[0][1]+path, strings.NewReader(body))
		testcluster.Check(t, err)
		answer, err := http.DefaultClient.Do(request)
		testcluster.Check(t, err)
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		if err != nil || answer.StatusCode != status {
			t.Fatalf("%s: %s: %s: %v", path, answer.Status, text, err)
		}
		return string(text)
	}
	for _, post := range posts {
		ask(http.MethodPost, post[2], post[3], http.StatusOK)
	}
	if got := ask(http.MethodPost, "/topics/events", "\uFEFF{\"user_id\": 1}\r\n\r\n{\"user_id\": 2}\r\n", http.StatusOK); got != "2 records sent to events\n" {
		t.Errorf("got %q", got)
	}
	if got := ask(http.MethodPost, "/ddl", "DROP TABLE absent", http.StatusBadRequest); !strings.Contains(got, "UNKNOWN_TABLE") {
		t.Errorf("got %q", got)
	}
	shared.Chute(t, testcluster.ChuteOptions{Config: ask(http.MethodGet, "/chute.yaml", "", http.StatusOK) + "    batch: {max_wait: 100ms}\n"})
	testcluster.Eventually(t, func() error {
		if got := ask(http.MethodPost, "/sql", "SELECT * FROM events ORDER BY user_id", http.StatusOK); got != "1\t\n2\t\n7\t/home\n" {
			return fmt.Errorf("the table holds %q", got)
		}
		return nil
	})
}
