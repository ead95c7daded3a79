package deploy

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"

	"github.com/chute-ingest/chute/app/config"
	"github.com/chute-ingest/chute/integration/testcluster"
)

// overlays returns what kustomize builds, by data centre.
func overlays(t *testing.T) map[string]string {
	t.Helper()
	dirs, _ := filepath.Glob(root + "/configs/kubernetes/overlays/*")
	if len(dirs) < 3 {
		t.Fatalf("the overlays are %q", dirs)
	}
	built := map[string]string{}
	for _, dir := range dirs {
		built[filepath.Base(dir)] = output(t, dir, "kustomize", "build")
	}
	return built
}

func TestOverlaysDecodeStrictlyIntoTheAPITypes(t *testing.T) {
	built, program := overlays(t), filepath.Join(t.TempDir(), "kubetypes")
	output(t, "kubetypes", "go", "build", "-o", program)
	decode := func(manifests string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program)
		cmd.Stdin = strings.NewReader(manifests)
		printed, err := cmd.CombinedOutput()
		return string(printed), err
	}
	for name, manifests := range built {
		const want = "Namespace\nConfigMap\nService\nStatefulSet\nPodDisruptionBudget\nPodMonitor\n"
		if kinds, err := decode(manifests); err != nil || kinds != want {
			t.Errorf("%s: %v\n%s", name, err, kinds)
		}
	}
	for right, wrong := range map[string]string{"readinessProbe": "readinessprobe", "podMetricsEndpoints": "endpoints", "policy/v1": "policy/v2"} {
		if fault, err := decode(strings.Replace(built["dc1"], right, wrong, 1)); err == nil || !strings.Contains(fault, wrong) {
			t.Errorf("%s in place of %s gives %v\n%s", wrong, right, err, fault)
		}
	}
}

// object is a part of a manifest.
type object struct {
	t     *testing.T
	value any
}

func byKind(t *testing.T, manifests string) object {
	kinds := map[string]any{}
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		var fields map[string]any
		testcluster.Check(t, yaml.Unmarshal([]byte(manifest), &fields))
		kinds[fmt.Sprint(fields["kind"])] = fields
	}
	return object{t, kinds}
}

// get follows keys that are separated by spaces. In a list, a key is an item's name.
func (o object) get(path string) object {
	o.t.Helper()
	for key := range strings.FieldsSeq(path) {
		fields := o.fields()
		if o.value = fields[key]; o.value == nil {
			o.t.Fatalf("%s: there is no %s among %q", path, key, slices.Sorted(maps.Keys(fields)))
		}
	}
	return o
}

func (o object) fields() map[string]any {
	if fields, ok := o.value.(map[string]any); ok {
		return fields
	}
	named := map[string]any{}
	for _, item := range o.items() {
		named[fmt.Sprint(item.fields()["name"])] = item.value
	}
	return named
}

func (o object) items() (items []object) {
	list, _ := o.value.([]any)
	for _, item := range list {
		items = append(items, object{o.t, item})
	}
	return items
}

func (o object) text(path string) string {
	o.t.Helper()
	return fmt.Sprint(o.get(path).value)
}

func (o object) expect(path, want string) {
	o.t.Helper()
	if got := o.text(path); got != want {
		o.t.Errorf("%s is %s, not %s", path, got, want)
	}
}

const (
	podPath       = "StatefulSet spec template spec"
	containerPath = podPath + " containers chute"
)

// loadInPod loads the configuration with the environment and the volumes of the pod of that name.
func loadInPod(t *testing.T, all object, podName string) *config.Config {
	pod, container, dir := all.get(podPath), all.get(containerPath), t.TempDir()
	for _, variable := range container.get("env").items() {
		if variable.fields()["value"] != nil {
			t.Setenv(variable.text("name"), variable.text("value"))
		} else {
			variable.expect("valueFrom fieldRef fieldPath", "metadata.name")
			t.Setenv(variable.text("name"), podName)
		}
	}
	mount := func(volume, name, content string) {
		if container.get("volumeMounts " + volume).fields()["subPath"] != nil {
			t.Errorf("the volume %s would never be updated", volume)
		}
		path := filepath.Join(dir, container.text("volumeMounts "+volume+" mountPath"), name)
		testcluster.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testcluster.Check(t, os.WriteFile(path, []byte(content), 0o600))
	}
	pod.expect("volumes config configMap name", all.text("ConfigMap metadata name"))
	mount("config", "chute.yaml", strings.ReplaceAll(all.text("ConfigMap data chute.yaml"), "_file: /", "_file: "+dir+"/"))
	// The Secret is the operator's to make, as the manual says.
	manual := read(t, "docs/install.md")
	pod.expect("volumes secrets secret secretName", find(t, manual, `kubectl .*create secret generic (\S+)`))
	mount("secrets", find(t, manual, `kubectl .*create secret .*--from-file=([^=]+)=`), "secret")

	cfg, err := config.Load(dir + find(t, container.text("args"), `\[run --config (.*)\]`))
	testcluster.Check(t, err)
	return cfg
}

func TestPodsFitTheirConfiguration(t *testing.T) {
	var instanceIDs []string
	for datacenter, manifests := range overlays(t) {
		t.Run(datacenter, func(t *testing.T) {
			all := byKind(t, manifests)
			container, cfg := all.get(containerPath), loadInPod(t, all, "chute-0")
			if cfg.Datacenter != datacenter {
				t.Errorf("the data centre is %q", cfg.Datacenter)
			}
			instanceIDs = append(instanceIDs, cfg.Kafka.InstanceID, loadInPod(t, all, "chute-1").Kafka.InstanceID)
			all.expect("ConfigMap metadata name", "chute") // with a hash, a change would restart the pods

			grace, err := time.ParseDuration(all.text(podPath+" terminationGracePeriodSeconds") + "s")
			testcluster.Check(t, err)
			memory, err := humanize.ParseBytes(container.text("resources limits memory"))
			testcluster.Check(t, err)
			expectRoom(t, cfg, grace, int64(memory))
			container.expect("resources requests memory", container.text("resources limits memory"))

			host, port, err := net.SplitHostPort(cfg.Admin.Listen)
			if err != nil || host != "" && !net.ParseIP(host).IsUnspecified() {
				t.Errorf("probes cannot reach %s", cfg.Admin.Listen)
			}
			expectAdminPort := func(name string) { container.expect("ports "+name+" containerPort", port) }
			for probe, path := range map[string]string{"startupProbe": "/healthz", "livenessProbe": "/healthz", "readinessProbe": "/readyz"} {
				container.expect(probe+" httpGet path", path)
				expectAdminPort(container.text(probe + " httpGet port"))
			}
			expectAdminPort(all.get("PodMonitor spec podMetricsEndpoints").items()[0].text("port"))
			expectAdminPort(all.text("Service spec ports admin targetPort"))
		})
	}
	if slices.Sort(instanceIDs); len(slices.Compact(slices.Clone(instanceIDs))) != len(instanceIDs) {
		t.Errorf("pods would fence one another: %q", instanceIDs)
	}
}

func TestPodsAreSelectedAndRestricted(t *testing.T) {
	for datacenter, manifests := range overlays(t) {
		t.Run(datacenter, func(t *testing.T) {
			all := byKind(t, manifests)
			pod, container, labels := all.get(podPath), all.get(containerPath), all.text("StatefulSet spec template metadata labels")
			for _, kind := range []string{"StatefulSet", "PodDisruptionBudget", "PodMonitor"} {
				all.expect(kind+" spec selector matchLabels", labels)
			}
			for _, spread := range pod.get("topologySpreadConstraints").items() {
				spread.expect("labelSelector matchLabels", labels)
			}
			all.expect("Service spec selector", labels)
			all.expect("StatefulSet spec serviceName", all.text("Service metadata name"))

			pod.expect("securityContext runAsNonRoot", "true")
			pod.expect("securityContext runAsUser", find(t, read(t, "Dockerfile"), `USER (\d+):`))
			pod.expect("securityContext seccompProfile type", "RuntimeDefault")
			container.expect("securityContext allowPrivilegeEscalation", "false")
			container.expect("securityContext capabilities drop", "[ALL]")
		})
	}
}
