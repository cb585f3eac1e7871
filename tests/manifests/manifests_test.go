// Package manifests decodes the Kubernetes manifests strictly, into Kubernetes's own types.
package manifests

import (
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	rbac "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/yaml"
)

const folder = "../../build/kubernetes/"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(folder + name)
	must(t, err)
	return string(text)
}

// load returns the kustomization's objects, and the text of each ConfigMap that it generates.
func load(t *testing.T) (objects []runtime.Object, configMaps map[string]string) {
	var kustomization struct {
		Resources          []string
		ConfigMapGenerator []struct {
			Name    string
			Files   []string
			Options struct{ DisableNameSuffixHash bool }
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, "kustomization.yaml")), &kustomization))
	configMaps = map[string]string{}
	for _, generator := range kustomization.ConfigMapGenerator {
		for _, file := range generator.Files {
			configMaps[generator.Name] += read(t, file)
			if live := strings.HasSuffix(file, ".yaml"); live != generator.Options.DisableNameSuffixHash {
				t.Errorf("%s: a change must restart the pods only if sluice does not apply it live", file)
			}
		}
	}
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, networking.AddToScheme, policy.AddToScheme, rbac.AddToScheme)
	must(t, groups.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	for _, file := range kustomization.Resources {
		for document := range strings.SplitSeq(read(t, file), "\n---\n") {
			object, _, err := decoder.Decode([]byte(document), nil, nil)
			if err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			objects = append(objects, object)
		}
	}
	return objects, configMaps
}

func TestManifestsFitTogether(t *testing.T) {
	objects, configMaps := load(t)
	var agent *apps.DaemonSet
	var aggregator *apps.StatefulSet
	services := map[string]*core.Service{}
	for _, object := range objects {
		switch object := object.(type) {
		case *apps.DaemonSet:
			agent = object
		case *apps.StatefulSet:
			aggregator = object
		case *core.Service:
			services[object.Name] = object
		}
	}
	service := services["sluice-aggregator"]
	selects := func(selector map[string]string, pod core.PodTemplateSpec) bool {
		return labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels))
	}
	if !selects(agent.Spec.Selector.MatchLabels, agent.Spec.Template) || !selects(aggregator.Spec.Selector.MatchLabels, aggregator.Spec.Template) {
		t.Error("a controller does not select its own pods")
	}
	if !selects(service.Spec.Selector, aggregator.Spec.Template) || selects(service.Spec.Selector, agent.Spec.Template) {
		t.Error("the service must select the aggregators alone")
	}
	if service.Spec.ClusterIP != core.ClusterIPNone || aggregator.Spec.ServiceName != service.Name {
		t.Error("the aggregators have no headless service")
	}
	if srv := "_" + service.Spec.Ports[0].Name + "._tcp." + service.Name + "."; !strings.Contains(configMaps["sluice-agent-pipeline"], srv) {
		t.Errorf("the agents do not look up %s", srv)
	}
	metrics := services["sluice-fluent-bit-metrics"]
	for _, pod := range []core.PodTemplateSpec{agent.Spec.Template, aggregator.Spec.Template} {
		const port = "prometheus.io/port"
		if pod.Annotations[port] != "2021" || metrics.Annotations[port] != "2020" || !selects(metrics.Spec.Selector, pod) {
			t.Error("the alerts need both sluice's metrics and Fluent Bit's to be scraped")
		}
	}
	checkPod(t, agent.Spec.Template.Spec, nil, configMaps)
	checkPod(t, aggregator.Spec.Template.Spec, aggregator.Spec.VolumeClaimTemplates, configMaps)
}

// checkPod finds mounts without a volume, and variables that the configuration uses but the pod lacks.
func checkPod(t *testing.T, pod core.PodSpec, claims []core.PersistentVolumeClaim, configMaps map[string]string) {
	var volumes []string
	for _, claim := range claims {
		volumes = append(volumes, claim.Name)
	}
	configuration := ""
	for _, volume := range pod.Volumes {
		volumes = append(volumes, volume.Name)
		if volume.ConfigMap != nil {
			configuration += configMaps[volume.ConfigMap.Name]
		} else if volume.Projected != nil {
			for _, source := range volume.Projected.Sources {
				configuration += configMaps[source.ConfigMap.Name]
			}
		}
	}
	if !strings.Contains(configuration, "[OUTPUT]") {
		t.Error("a pod has no configuration")
	}
	if pod.NodeSelector["kubernetes.io/os"] != "linux" {
		t.Error("a pod may land on a Windows node")
	}
	container := pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		if !slices.Contains(volumes, mount.Name) {
			t.Errorf("the mount %s has no volume", mount.Name)
		}
	}
	for _, rest := range strings.Split(configuration, "${")[1:] {
		name, _, _ := strings.Cut(rest, "}")
		if name != "HOSTNAME" && !slices.ContainsFunc(container.Env, func(v core.EnvVar) bool { return v.Name == name }) {
			t.Errorf("a pod lacks the variable %s", name)
		}
	}
}
