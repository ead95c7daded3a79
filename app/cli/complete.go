package cli

import (
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"
)

// mostOutlined is as much of a file as a configuration may hold.
const mostOutlined = 1 << 20

// addCompletion adds the command that prints the shells' scripts, and the values that those ask for.
func addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeFlags(root)

	root.InitDefaultCompletionCmd()
	completion := subcommand(root, "completion")
	completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, fish, powershell or zsh") }
	examples := map[string]string{
		"bash":       "  chute completion bash > ~/.local/share/bash-completion/completions/chute",
		"fish":       "  chute completion fish > ~/.config/fish/completions/chute.fish",
		"powershell": "  chute completion powershell | Out-String | Invoke-Expression",
		"zsh":        `  chute completion zsh > "${fpath[1]}/_chute"`,
	}
	completion.Example = examples["bash"] + "\n" + examples["zsh"]
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}

// completeFlags goes by a flag's name, which means the same on every command.
func completeFlags(cmd *cobra.Command) {
	for flag, complete := range map[string]cobra.CompletionFunc{
		"config":   cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		"pipeline": completePipeline,
		"topic":    completeTopic,
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails where the command has no such flag
	}
	for _, child := range cmd.Commands() {
		completeFlags(child)
	}
}

func completePipeline(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, p := range outline(cmd) {
		names = append(names, p.Name)
	}
	return offer(names)
}

func completeTopic(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	chosen, _ := cmd.Flags().GetString("pipeline")
	var topics []string
	for _, p := range outline(cmd) {
		if chosen != "" && chosen != p.Name {
			continue
		}
		for _, item := range append(p.Topics.Content, &p.Topics) { // a list, or one item alone
			topics = append(topics, strings.Split(item.Value, ",")...)
		}
	}
	return offer(topics)
}

// offer leaves out what is no name as it stands, such as ${NAME}: a shell might expand it.
func offer(names []string) ([]string, cobra.ShellCompDirective) {
	plain := regexp.MustCompile(`^[\w.-]+$`)
	var offered []string
	for _, name := range names {
		if name = strings.TrimSpace(name); plain.MatchString(name) && !slices.Contains(offered, name) {
			offered = append(offered, name)
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

type pipelineOutline struct {
	Name   string
	Topics yaml.Node
}

// outline returns what can be read of the pipelines in --config. config.Load would
// fail on the secrets, which an interactive shell seldom has.
func outline(cmd *cobra.Command) []pipelineOutline {
	path, _ := cmd.Flags().GetString("config")
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var document struct{ Pipelines []pipelineOutline }
	_ = yaml.NewDecoder(io.LimitReader(file, mostOutlined)).Decode(&document) // a fault leaves less to offer
	return document.Pipelines
}
