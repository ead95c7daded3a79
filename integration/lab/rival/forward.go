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
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// Each post that is under way holds its body in memory.
const fewestPosts, mostPosts = 2, 8

// Target is a Distributed table for each topic, and how records are posted to it.
type Target struct {
	Nodes          []string // URLs, used in turn
	User, Password string
	Tables         []string
	Format, Schema string // as chute names the format; the schema's text
	PostRows       int
	Cores          int           // of a node
	MaxWait        time.Duration // zero lets a post fill for as long as it takes
	Defaults       bool          // records leave out columns that have a DEFAULT
	Quorum         bool
}

// postsAtOnce gives each core of a node a post to parse.
func (t Target) postsAtOnce() int { return min(max(t.Cores, fewestPosts), mostPosts) }

// lane is the post that one topic is filling.
type lane struct {
	query      string
	body       []byte
	rows, seen int
	opened     time.Time
}

type forwarder struct {
	Target
	framing framing
	lanes   map[string]*lane
	posts   *errgroup.Group
	spare   chan []byte // one body for each post that may start
	sent    int
}

// Forward joins records and posts them to Distributed tables, so that the
// server parses and routes them, as it does for Vector or Kafka Connect.
func Forward(ctx context.Context, source Source, to Target) (err error) {
	f := &forwarder{Target: to, lanes: map[string]*lane{}, spare: make(chan []byte, to.postsAtOnce())}
	if f.framing, err = newFraming(to.Format, to.Schema); err != nil {
		return err
	}
	for i, topic := range source.Topics {
		f.lanes[topic] = &lane{query: f.insertQuery(to.Tables[i])}
	}
	for range to.postsAtOnce() {
		f.spare <- nil
	}
	f.posts, ctx = errgroup.WithContext(ctx)
	err = source.each(ctx, func(topic string, records []*kgo.Record) {
		l := f.lanes[topic]
		for _, record := range records {
			if l.body == nil {
				l.body = make([]byte, 0, (len(record.Value)+1)*min(to.PostRows, source.Rows)*9/8)
			}
			if l.rows == 0 {
				l.opened = time.Now()
			}
			l.body = f.framing.join(l.body, record.Value)
			record.Recycle()
			if l.rows, l.seen = l.rows+1, l.seen+1; l.rows == to.PostRows || l.seen == source.Rows {
				f.send(ctx, l)
			}
		}
	}, func() time.Time { return f.sendOverdue(ctx) }, kgo.WithPools(new(buffers)))
	return cmp.Or(f.posts.Wait(), err)
}

// sendOverdue returns when the next post will be overdue, or zero.
func (f *forwarder) sendOverdue(ctx context.Context) (next time.Time) {
	for _, l := range f.lanes {
		switch due := l.opened.Add(f.MaxWait); {
		case f.MaxWait == 0 || l.rows == 0:
		case time.Until(due) <= 0:
			f.send(ctx, l)
		case next.IsZero() || due.Before(next):
			next = due
		}
	}
	return next
}

func (f *forwarder) send(ctx context.Context, l *lane) {
	full, target := l.body, f.Nodes[f.sent%len(f.Nodes)]+"/?"+l.query
	parts := f.framing.wrap(full, l.rows)
	l.body, l.rows = <-f.spare, 0
	f.sent++
	f.posts.Go(func() error {
		defer func() { f.spare <- full[:0] }()
		return f.post(ctx, target, parts)
	})
}

// insertQuery switches off whatever costs the server time and these records do
// not need.
func (f *forwarder) insertQuery(table string) string {
	query := url.Values{
		"query":                                    {"INSERT INTO " + table + " FORMAT " + f.framing.serverFormat},
		"distributed_foreground_insert":            {"1"},
		"async_insert":                             {"0"},
		"insert_deduplicate":                       {"0"},
		"deduplicate_insert":                       {"disable"},
		"network_compression_method":               {"none"},
		"date_time_input_format":                   {"basic"},
		"input_format_null_as_default":             {"0"},
		"input_format_defaults_for_omitted_fields": {strconv.FormatBool(f.Defaults)},
		// It takes more CPU a row, which pays only if cores are left over.
		"input_format_parallel_parsing": {strconv.FormatBool(f.Cores > f.postsAtOnce())},
	}
	if f.Quorum {
		query.Set("insert_quorum", "auto")
	}
	maps.Copy(query, f.framing.settings)
	return query.Encode()
}

func (f *forwarder) post(ctx context.Context, target string, body net.Buffers) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, &body)
	if err != nil {
		return err
	}
	request.SetBasicAuth(f.User, f.Password)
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
