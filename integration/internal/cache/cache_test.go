package cache

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chute-ingest/chute/integration/internal/process"
)

func emptyCache(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
}

func TestEntryIsFilledOnceAndOnlyWhole(t *testing.T) {
	emptyCache(t)
	interrupted := errors.New("interrupted")
	_, err := Ensure(t.Context(), "entry", func(dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "half"), nil, 0o600), interrupted)
	})
	if !errors.Is(err, interrupted) {
		t.Fatalf("got %v, want the error of fill", err)
	}

	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			dir, err := Ensure(t.Context(), "entry", func(dir string) error {
				fills.Add(1)
				return os.WriteFile(filepath.Join(dir, "whole"), nil, 0o600)
			})
			if files, _ := os.ReadDir(dir); err != nil || len(files) != 1 || files[0].Name() != "whole" {
				t.Errorf("got %v, %v; want the one whole file", files, err)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times", fills.Load())
	}
}

func TestMissingNPMIsNamed(t *testing.T) {
	emptyCache(t)
	t.Setenv("PATH", "")
	_, err := NPMPackage{Name: "any", Version: "1"}.Fetch(t.Context())
	if missing, ok := errors.AsType[*process.MissingError](err); !ok || missing.What != "npm" {
		t.Errorf("got %v, want npm named as missing", err)
	}
}

func TestUnpackTrustsOnlyTheChecksum(t *testing.T) {
	const content = "content"
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	members := tar.NewWriter(zipper)
	headerErr := members.WriteHeader(&tar.Header{Name: "package/data/file", Size: int64(len(content))})
	_, writeErr := members.Write([]byte(content))
	archive := filepath.Join(t.TempDir(), "package.tgz")
	if err := errors.Join(headerErr, writeErr, members.Close(), zipper.Close(), os.WriteFile(archive, packed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}

	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	for _, c := range []struct{ path, sum, want string }{
		{"data/file", sum, "<nil>"},
		{"data/file", "00", "file has SHA-256 " + sum + ", want 00"},
		{"data/other", sum, "0 of the 1 files"},
	} {
		err := NPMPackage{SHA256: map[string]string{c.path: c.sum}}.unpack(archive, t.TempDir())
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.path, err, c.want)
		}
	}
}
