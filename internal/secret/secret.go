// Package secret keeps passwords and keys from being printed by accident.
package secret

import (
	"fmt"
	"io"
)

const mask = "[secret]"

// Text is a string that fmt, slog and encoders show as a mask, also inside an
// exported field. Convert it to a string to use it.
type Text string

// Format implements fmt.Formatter, for every verb.
func (Text) Format(to fmt.State, _ rune) { _, _ = io.WriteString(to, mask) }

// MarshalText implements encoding.TextMarshaler.
func (Text) MarshalText() ([]byte, error) { return []byte(mask), nil }
