package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/integration/internal/process"
	"github.com/chute-ingest/chute/integration/testcluster"
)

const (
	alertsFile     = "../configs/monitoring/alerts.yaml"
	alertTestsFile = "../configs/monitoring/alerts_test.yaml"
	dashboardFile  = "../configs/monitoring/dashboard.json"
)

// promQuery is an expression, and the text in which its labels are filled in.
type promQuery struct{ Expr, LegendFormat string }

type alertRule struct {
	Alert, Expr string
	Annotations map[string]string
}

func monitoringFile(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	testcluster.Check(t, err)
	return text
}

func alertRules(t *testing.T) []alertRule {
	var file struct{ Groups []struct{ Rules []alertRule } }
	testcluster.Check(t, yaml.Unmarshal(monitoringFile(t, alertsFile), &file))
	return file.Groups[0].Rules
}

func dashboardQueries(t *testing.T) (queries []promQuery) {
	var dashboard struct {
		Panels     []struct{ Targets []promQuery }
		Templating struct{ List []struct{ Query string } }
	}
	testcluster.Check(t, json.Unmarshal(monitoringFile(t, dashboardFile), &dashboard))
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets...)
	}
	for _, variable := range dashboard.Templating.List {
		if m := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); m != nil {
			queries = append(queries, promQuery{m[1], "{{" + m[2] + "}}"})
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	testcluster.Check(t, process.Require("promtool", "install Prometheus"))
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func TestAlertsPassTheirUnitTests(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "test", "rules", alertTestsFile)
}

func TestEveryAlertHasAUnitTestAndARunbookEntry(t *testing.T) {
	var names []string
	for _, rule := range alertRules(t) {
		names = append(names, rule.Alert)
		if !strings.HasSuffix(rule.Annotations["runbook_url"], "/docs/runbook.md#"+strings.ToLower(rule.Alert)) {
			t.Errorf("%s does not link to its entry", rule.Alert)
		}
	}
	for path, pattern := range map[string]string{"../docs/runbook.md": `(?m)^### (\w+)$`, alertTestsFile: `- alertname: (\w+)\n.*\n +exp_alerts:\n`} {
		if found := captures(pattern, string(monitoringFile(t, path))); !slices.Equal(found, names) {
			t.Errorf("%s has %s, and the alerts are %s", path, found, names)
		}
	}
}

func TestDashboardExpressionsParse(t *testing.T) {
	t.Parallel()
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, strings.ReplaceAll(query.Expr, "$__rate_interval", "1m"))
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	testcluster.Check(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "", "check", "rules", path)
}

// captures returns the first group of every match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// scrapedSeries holds, for each sample's name, its labels both as `name` and as `name="value"`.
type scrapedSeries map[string]map[string]bool

func parseScrape(page string) scrapedSeries {
	series := scrapedSeries{}
	// Prometheus itself adds up, job and instance.
	for _, m := range regexp.MustCompile(`(?m)^(\w+)(.*)$`).FindAllStringSubmatch(page+"up 1", -1) {
		if series[m[1]] == nil {
			series[m[1]] = map[string]bool{"job": true, "instance": true}
		}
		for _, label := range slices.Concat(captures(`(\w+)="`, m[2]), captures(`(\w+="[^"]*")`, m[2])) {
			series[m[1]][label] = true
		}
	}
	return series
}

// unknown lists the metrics and labels of a query that the scrape lacks.
func (series scrapedSeries) unknown(query promQuery) (missing []string) {
	const grouping = `\b(?:by|on|group_left) \(([^)]*)\)`
	available := map[string]bool{}
	selectors := regexp.MustCompile(grouping+`|\[[^]]*\]|\b(?:and|or|unless|offset)\b`).ReplaceAllString(query.Expr, "")
	for _, m := range regexp.MustCompile(`\b([a-z_]\w*)(\{[^}]*\})?(\s*\()?`).FindAllStringSubmatch(selectors, -1) {
		name, matchers, isCall := m[1], m[2], m[3] != ""
		if isCall {
			continue
		}
		if series[name] == nil {
			missing = append(missing, name)
		}
		maps.Copy(available, series[name])
		for _, label := range slices.Concat(captures(`(\w+)[=!]`, matchers), captures(`(\w+="[^"]*")`, matchers)) {
			if !series[name][label] {
				missing = append(missing, name+"{"+label+"}")
			}
		}
	}
	grouped := captures(`(\w+)`, strings.Join(captures(grouping, query.Expr), " "))
	for _, label := range slices.Concat(grouped, captures(`\{\{(?: \$labels\.)?(\w+)`, query.LegendFormat)) {
		if !available[label] {
			missing = append(missing, label)
		}
	}
	return missing
}

// checkMonitoringFiles holds the dashboard, the alerts and the docs against a real scrape.
func checkMonitoringFiles(t *testing.T, page string) {
	series := parseScrape(page)
	if missing := series.unknown(promQuery{`sum by (a) (rate(b[1m])) or chute_records_total{c=~"x", outcome="d"}`, "{{e}}"}); len(missing) != 5 {
		t.Errorf("of five made-up names, the check finds %q", missing)
	}
	queries := dashboardQueries(t)
	for _, rule := range alertRules(t) {
		queries = append(queries, promQuery{rule.Expr, rule.Annotations["summary"]})
	}
	for _, query := range queries {
		if missing := series.unknown(query); len(missing) > 0 {
			t.Errorf("the scrape lacks %q of %s", missing, query.Expr)
		}
	}

	var exported, documented []string
	for _, name := range captures(`(?m)^# TYPE (chute_\w+)`, page) {
		labels := slices.Concat(slices.Collect(maps.Keys(series[name])), slices.Collect(maps.Keys(series[name+"_sum"])))
		labels = slices.DeleteFunc(labels, func(l string) bool {
			return strings.Contains(l, "=") || l == "job" || l == "instance" || l == "pipeline"
		})
		exported = append(exported, fmt.Sprint(name, slices.Sorted(slices.Values(labels))))
	}
	for _, row := range captures("(?m)^\\| (`chute_\\w+` \\|[^|]*)", string(monitoringFile(t, "../docs/monitoring.md"))) {
		words := captures(`(\w+)`, row)
		documented = append(documented, fmt.Sprint(words[0], slices.Sorted(slices.Values(words[1:]))))
	}
	slices.Sort(exported)
	if slices.Sort(documented); !slices.Equal(documented, exported) {
		t.Errorf("the docs list\n%s\nand the scrape has\n%s", documented, exported)
	}
	for _, name := range captures(`\b(chute_\w+)`, string(monitoringFile(t, "../docs/runbook.md"))) {
		if !strings.Contains(page, "# TYPE "+name+" ") {
			t.Errorf("the runbook names %s, which does not exist", name)
		}
	}
	t.Run("promtool accepts the scrape", func(t *testing.T) { promtool(t, page, "check", "metrics") })
}
