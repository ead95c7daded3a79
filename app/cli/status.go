package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/app/daemon"
	"github.com/chute-ingest/chute/internal/terminal"
)

const (
	statusTimeout = 10 * time.Second
	largestStatus = 64 << 20
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what a running instance does, and what it waits for",
		Long: `Show what a running instance does, and what it waits for.

Of the configuration it reads only admin.listen, so it needs none of the secrets.
The exit status is 1 if the instance does not answer, or if a pipeline waits or
has stopped.`,
		Example: `  chute status
  chute status --config /etc/chute/chute.yaml
  chute status --address ingest-2:9464 --json`,
		Args: cobra.NoArgs,
	}
	path := cmd.Flags().StringP("config", "c", "", "take the address from this configuration `file`")
	address := cmd.Flags().String("address", "127.0.0.1:"+config.AdminPort, "the instance's admin.listen, as `host:port` or a URL")
	asJSON := cmd.Flags().Bool("json", false, "print the document at /status")
	cmd.MarkFlagsMutuallyExclusive("config", "address")
	cmd.RunE = action(func(cmd *cobra.Command) (err error) {
		if *path != "" {
			if *address, err = config.AdminListen(*path); err != nil {
				return err
			}
		}
		status, document, err := fetchStatus(cmd.Context(), *address)
		if err != nil {
			return errors.New(terminal.Safe(err.Error()))
		}
		if !*asJSON {
			document = []byte(statusText(status, terminal.PainterFor(cmd.OutOrStdout())))
		}
		if _, err := cmd.OutOrStdout().Write(document); err != nil {
			return err
		}
		return stalledPipelines(status)
	})
	return cmd
}

// statusURL takes an address as it is configured, typed, or copied from a browser.
func statusURL(address string) (*url.URL, error) {
	address, hasScheme := strings.TrimSpace(address), strings.Contains(address, "://")
	if !hasScheme {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the address is neither host:port nor a URL")
	}
	if !hasScheme && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), config.AdminPort)
	}
	if u.Hostname() == "" || net.ParseIP(u.Hostname()).IsUnspecified() {
		u.Host = net.JoinHostPort("127.0.0.1", u.Port())
	}
	u.Path, u.Fragment = strings.TrimSuffix(u.Path, "/status"), ""
	return u.JoinPath("status"), nil
}

func fetchStatus(ctx context.Context, address string) (status daemon.Status, document []byte, err error) {
	u, err := statusURL(address)
	if err != nil {
		return status, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return status, nil, err
	}
	response, err := (&http.Client{Timeout: statusTimeout}).Do(request)
	if err != nil {
		return status, nil, fmt.Errorf("no answer; is `chute run` running, with this admin.listen? %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return status, nil, fmt.Errorf("%s answers %s", u.Redacted(), response.Status)
	}
	if document, err = io.ReadAll(io.LimitReader(response.Body, largestStatus)); err != nil {
		return status, nil, fmt.Errorf("reading %s: %w", u.Redacted(), err)
	}
	if json.Unmarshal(document, &status) != nil || len(status.Pipelines) == 0 {
		return status, nil, fmt.Errorf("%s is not chute's status; does another program have this port?", u.Redacted())
	}
	return status, document, nil
}

func stalledPipelines(status daemon.Status) error {
	var names []string
	for _, p := range status.Pipelines {
		if p.Stalled() {
			names = append(names, terminal.Safe(p.Name))
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("stalled: %s", strings.Join(names, ", "))
	}
	return nil
}
