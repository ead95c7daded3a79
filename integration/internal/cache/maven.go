package cache

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chute-ingest/chute/integration/internal/process"
)

// Jars returns a folder that holds the artifacts, each written as group:name:version,
// and all that they need to run. Maven downloads them and checks their checksums.
func Jars(ctx context.Context, name string, artifacts ...string) (string, error) {
	return Ensure(ctx, name, func(dir string) error {
		if err := process.Require("mvn", "install Maven, which downloads "+name); err != nil {
			return err
		}
		var pom strings.Builder
		pom.WriteString("<project><modelVersion>4.0.0</modelVersion><groupId>chute</groupId><artifactId>servers</artifactId><version>1</version><dependencies>\n")
		for _, artifact := range artifacts {
			parts := strings.Split(artifact, ":")
			fmt.Fprintf(&pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n", parts[0], parts[1], parts[2])
		}
		pom.WriteString("</dependencies></project>\n")
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom.String()), 0o600); err != nil {
			return err
		}
		return process.Run(ctx, dir, "mvn", "--quiet", "--batch-mode", "--strict-checksums",
			"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=.")
	})
}
