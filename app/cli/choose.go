package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chute-ingest/chute/app/setup"
)

// onPipeline makes cmd run for one pipeline of the configuration, and adds the flags that name it.
func onPipeline(cmd *cobra.Command, run func(setup.Pipeline) error) {
	path := configFlag(cmd)
	name := cmd.Flags().StringP("pipeline", "p", "", "the pipeline's `name`, if there are several")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		pipelines, err := loadPipelines(*path)
		if err != nil {
			return failure{err}
		}
		var names []string
		for _, p := range pipelines {
			if p.Own.Name == *name || *name == "" && len(pipelines) == 1 {
				return action(func(*cobra.Command) error { return run(p) })(cmd, args)
			}
			names = append(names, p.Own.Name)
		}
		return fmt.Errorf("--pipeline must be one of %s", strings.Join(names, ", "))
	}
}
