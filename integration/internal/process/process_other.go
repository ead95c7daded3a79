//go:build !linux

package process

import "syscall"

// Only Linux has a parent-death signal. Elsewhere a child outlives a parent
// that is killed before it can clean up.
func dieWithParent() *syscall.SysProcAttr { return nil }

func awaitStop(int) {}
