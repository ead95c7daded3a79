package cache

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/chute-ingest/chute/integration/internal/process"
)

// NPMPackage names files of one version of an npm package. npm itself does the
// download, so the user's registry, proxy and credentials apply; none of the
// package's scripts run.
type NPMPackage struct {
	Name, Version string
	SHA256        map[string]string // by path inside the package
}

// Fetch returns a folder that holds the files under their base names.
func (p NPMPackage) Fetch(ctx context.Context) (string, error) {
	name := strings.NewReplacer("@", "", "/", "-").Replace(p.Name) + "-" + p.Version
	return Ensure(ctx, name, func(dir string) error {
		if err := process.Require("npm", "install Node.js, whose npm downloads "+p.Name); err != nil {
			return err
		}
		if err := process.Run(ctx, dir, "npm", "pack", "--ignore-scripts", "--loglevel=error", p.Name+"@"+p.Version); err != nil {
			return err
		}
		archive := filepath.Join(dir, name+".tgz")
		defer os.Remove(archive)
		return p.unpack(archive, dir)
	})
}

func (p NPMPackage) unpack(archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	members := tar.NewReader(unzipped)
	for found := 0; found < len(p.SHA256); {
		header, err := members.Next()
		if err != nil {
			return fmt.Errorf("the archive gave %d of the %d files wanted: %w", found, len(p.SHA256), err)
		}
		if sum, wanted := p.SHA256[strings.TrimPrefix(header.Name, "package/")]; wanted {
			if err := writeChecked(filepath.Join(dir, path.Base(header.Name)), members, sum); err != nil {
				return err
			}
			found++
		}
	}
	return nil
}

func writeChecked(name string, content io.Reader, want string) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, want %s", filepath.Base(name), got, want)
	}
	return nil
}
