// Package cache keeps downloads in the user's cache folder, so that each is
// fetched once however many processes ask for it at the same time.
package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Ensure returns the folder of the entry called name. If there is none, fill
// makes its content in an empty folder, which becomes the entry only if fill
// succeeds: an interrupted download is never taken for a whole one.
func Ensure(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	entry := filepath.Join(root, "chute", name)
	if err := os.MkdirAll(filepath.Dir(entry), 0o750); err != nil {
		return "", err
	}
	lock, err := acquire(ctx, entry+".lock")
	if err != nil {
		return "", fmt.Errorf("lock %s: %w", entry, err)
	}
	defer lock.Close()
	if _, err := os.Stat(entry); err == nil {
		return entry, nil
	}

	partial := entry + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o750)); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := fill(partial); err != nil {
		return "", fmt.Errorf("fetch %s: %w", name, err)
	}
	return entry, os.Rename(partial, entry)
}

// acquire takes a lock that ends when the file is closed or its process dies.
func acquire(ctx context.Context, path string) (*os.File, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, file.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), file.Close())
		case <-time.After(10 * time.Millisecond):
		}
	}
}
