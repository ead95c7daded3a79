// Command kubetypes decodes the manifests on standard input into the Kubernetes
// API types, as strictly as an API server does. It is a module of its own so that
// chute does not depend on those types.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func main() {
	if err := decode(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// decode prints the kind of each manifest.
func decode(in io.Reader, out io.Writer) error {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme, monitoring.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for manifests := yaml.NewYAMLReader(bufio.NewReader(in)); ; {
		manifest, err := manifests.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		_, kind, err := decoder.Decode(manifest, nil, nil)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, kind.Kind)
	}
}
