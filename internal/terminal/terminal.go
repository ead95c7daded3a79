// Package terminal prepares text for people to read. It knows nothing of what the text says.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/term"
)

// Safe spells out whatever a terminal would obey or hide: control characters,
// marks that reorder text, and bytes that are not UTF-8.
func Safe(text string) string {
	if isPrintableASCII(text) {
		return text
	}
	var safe strings.Builder
	for text != "" {
		switch r, size := utf8.DecodeRuneInString(text); {
		case unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1):
			safe.WriteRune(r)
			text = text[size:]
		default:
			fmt.Fprintf(&safe, `\x%02X`, text[0])
			text = text[1:]
		}
	}
	return safe.String()
}

func isPrintableASCII(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

// Count writes a number with its noun: "1 row", "2,000 rows".
func Count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Style is a parameter of the escape sequence that sets how text looks.
type Style string

// The styles in use.
const (
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Painter styles text, or leaves it plain.
type Painter bool

// PainterFor styles text only for a terminal, and not if NO_COLOR is set.
func PainterFor(w io.Writer) Painter { return Painter(Is(w) && os.Getenv("NO_COLOR") == "") }

// Paint returns text in a style.
func (p Painter) Paint(style Style, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
