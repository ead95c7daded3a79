package terminal

import "testing"

func TestSafeSpellsOutWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 😀 \uFFFD": "plain é 😀 \uFFFD",
		"\x1b[2J\r\n\x7f":  `\x1B[2J\x0D\x0A\x7F`,
		" ~\x7f":           ` ~\x7F`,
		"\u009b\u202e":     `\xC2\x9B\xE2\x80\xAE`,
		"a\xffb\xe2\x80":   `a\xFFb\xE2\x80`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, not %q", text, got, want)
		}
	}
}
