package cache

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/chute-ingest/chute/integration/internal/process"
)

// Wheel names the shared libraries of one version of a Python package, for Linux
// on x86-64. pip does the download, so the user's index and proxy apply; nothing
// is installed, and none of the package's code runs.
type Wheel struct {
	Name, Version string
	SHA256        string // of the wheel for CPython 3.11, whichever Python asks
}

// Fetch returns a folder that holds the libraries under their paths in the wheel.
func (w Wheel) Fetch(ctx context.Context) (string, error) {
	return Ensure(ctx, w.Name+"-"+w.Version, func(dir string) error {
		if process.Run(ctx, dir, "python3", "-m", "pip", "--version") != nil {
			return &process.MissingError{What: "pip", Remedy: "install Python 3 with pip, which downloads " + w.Name}
		}
		pin := fmt.Sprintf("%s==%s --hash=sha256:%s\n", w.Name, w.Version, w.SHA256)
		if err := os.WriteFile(filepath.Join(dir, "pin.txt"), []byte(pin), 0o600); err != nil {
			return err
		}
		if err := process.Run(ctx, dir, "python3", "-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir", "--only-binary=:all:",
			"--python-version=3.11", "--platform=manylinux2014_x86_64", "--require-hashes", "--requirement=pin.txt"); err != nil {
			return err
		}
		wheels, err := filepath.Glob(filepath.Join(dir, "*.whl"))
		if err != nil || len(wheels) != 1 {
			return errors.Join(fmt.Errorf("pip left %d wheels", len(wheels)), err)
		}
		defer os.Remove(wheels[0])
		return unpackLibraries(wheels[0], dir)
	})
}

func unpackLibraries(wheel, dir string) error {
	archive, err := zip.OpenReader(wheel)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, member := range archive.File {
		if strings.HasSuffix(member.Name, ".so") {
			if err := unpackMember(member, root); err != nil {
				return fmt.Errorf("unpack %s: %w", member.Name, err)
			}
		}
	}
	return nil
}

func unpackMember(member *zip.File, root *os.Root) error {
	content, err := member.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := root.MkdirAll(path.Dir(member.Name), 0o750); err != nil {
		return err
	}
	file, err := root.Create(member.Name)
	if err != nil {
		return err
	}
	_, err = file.ReadFrom(content)
	return errors.Join(err, file.Close())
}
