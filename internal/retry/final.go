package retry

import (
	"errors"
	"fmt"
)

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error after which no amount of waiting would make it safe to go on.
func Final(err error) error { return finalError{err} }

// Finalf is Final for a new error.
func Finalf(format string, args ...any) error { return Final(fmt.Errorf(format, args...)) }

// IsFinal reports whether err holds one of Final.
func IsFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	return final
}
