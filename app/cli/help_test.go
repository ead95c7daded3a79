package cli

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func withDescendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, withDescendants(child)...)
	}
	return all
}

// parseExample does all that Run does before a command acts.
func parseExample(line string) (*cobra.Command, error) {
	call := regexp.MustCompile(`(?:^|\s)chute ((?:'[^']*'|"[^"]*"|[^|>#'"])*)`).FindStringSubmatch(line)
	if call == nil {
		return nil, errors.New("it does not call chute")
	}
	args := regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`).FindAllString(call[1], -1)
	for i := range args {
		args[i] = strings.Trim(args[i], `'"`)
	}
	root := rootCommand(io.Discard)
	for _, cmd := range withDescendants(root) {
		cmd.RunE = func(*cobra.Command, []string) error { return nil }
	}
	root.SetArgs(args)
	return root.ExecuteC()
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range withDescendants(rootCommand(io.Discard)) {
		path := cmd.CommandPath()
		if _, help, _ := run(t, "", strings.TrimPrefix(path, "chute")+" --help"); !strings.Contains(help, "Examples:\n  ") {
			t.Errorf("%s --help shows no example", path)
		}
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			if called, err := parseExample(line); err != nil {
				t.Errorf("%s: %v", line, err)
			} else if !strings.HasPrefix(called.CommandPath(), path) {
				t.Errorf("%s is no example of %s", line, path)
			}
		}
	}
}

func TestCompletionOffersWhatFitsTheFlag(t *testing.T) {
	const (
		noFiles, byExtension = ":4", ":8"
		withoutSecrets       = "\uFEFFclickhouse: {password: '${NOT_SET}'}\r\npipelines:\r\n" +
			"  - {name: clicks, topics: [web, app]}\r\n  - {name: views, topics: 'web, tv'}\r\n  - {name: '${NOT_SET}', topics: '$(id)'}\r\n"
	)
	for _, c := range []struct {
		config, line string
		want         []string
	}{
		{"", "run --config=", []string{"yaml", "yml", byExtension}},
		{"", "check --sample=", []string{noFiles}},
		{withoutSecrets, "explain -c FILE --pipeline=", []string{"clicks", "views", noFiles}},
		{withoutSecrets, "audit -c FILE --pipeline=", []string{"clicks", "views", noFiles}},
		{withoutSecrets, "dead-letters replay -c FILE --pipeline=", []string{"clicks", "views", noFiles}},
		{withoutSecrets, "explain -c FILE --topic=", []string{"web", "app", "tv", noFiles}},
		{withoutSecrets, "explain -c FILE -p views --topic=", []string{"web", "tv", noFiles}},
		{"pipelines: [", "explain -c FILE --pipeline=", []string{noFiles}},
		{"", "explain --pipeline=", []string{noFiles}},
	} {
		if _, stdout, _ := run(t, c.config, "__complete "+c.line); !slices.Equal(strings.Fields(stdout), c.want) {
			t.Errorf("chute %s offers %q, not %q", c.line, stdout, c.want)
		}
	}
}

func TestCompletionScriptsAreForKnownShells(t *testing.T) {
	for line, want := range map[string]int{"bash": exitSuccess, "zsh": exitSuccess, "fish": exitSuccess, "": exitUsage, "csh": exitUsage} {
		if status, script, _ := run(t, "", "completion "+line); status != want || strings.Contains(script, "__complete") != (want == exitSuccess) {
			t.Errorf("chute completion %s: status %d, output %.80q", line, status, script)
		}
	}
}
