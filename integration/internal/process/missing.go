package process

import (
	"fmt"
	"os/exec"
)

// MissingError says that this machine lacks a prerequisite. Tests skip on it.
type MissingError struct {
	What   string
	Remedy string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("missing prerequisite: %s; %s", e.What, e.Remedy)
}

// Require returns a MissingError unless program is on the PATH.
func Require(program, remedy string) error {
	if _, err := exec.LookPath(program); err != nil {
		return &MissingError{What: program, Remedy: remedy}
	}
	return nil
}
