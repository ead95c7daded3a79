package admin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed page/index.html
	pageHTML string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/elements.js
	elementsScript string
	//go:embed page/chart.js
	chartScript string
	//go:embed page/status.js
	statusScript string
)

// newPage serves one document, whose policy admits its own script and style and no others.
func newPage() http.HandlerFunc {
	// A browser hashes the text with LF line ends, whatever the checkout had.
	unix := strings.NewReplacer("\r\n", "\n")
	style, script := unix.Replace(pageStyle), unix.Replace(elementsScript+chartScript+statusScript)
	page := strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(pageHTML)
	policy := "default-src 'none'; script-src " + hashSource(script) + "; style-src " + hashSource(style) +
		"; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		_, _ = io.WriteString(w, page)
	}
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
