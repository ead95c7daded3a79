package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
)

// printReport writes a report for people, or as JSON.
func printReport(cmd *cobra.Command, report interface{ Print(io.Writer) error }, asJSON bool) error {
	if !asJSON {
		return report.Print(cmd.OutOrStdout())
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
