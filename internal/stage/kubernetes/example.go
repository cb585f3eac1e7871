package kubernetes

import (
	"cmp"
	"fmt"
	"strings"

	"sluice/internal/config"
	"sluice/internal/record"
	"sluice/internal/stage/kubernetes/cluster"
)

// Example stands in for the API server where a pipeline is tried without a cluster. Every pod has its
// labels and annotations. Unless it is zero, it also takes any line that names no container as one that it printed.
type Example struct {
	Namespace       string       `key:"namespace"`
	Name            string       `key:"name"`
	Container       string       `key:"container"`
	Labels          config.Pairs `key:"labels"`
	Annotations     config.Pairs `key:"annotations"`
	NamespaceLabels config.Pairs `key:"namespace_labels"`
}

// IsZero reports whether the example says nothing.
func (e *Example) IsZero() bool {
	return e.Namespace+e.Name+e.Container == "" && len(e.Labels)+len(e.Annotations)+len(e.NamespaceLabels) == 0
}

// assumption is an Example made ready for use.
type assumption struct {
	file      []byte // nil for the zero Example
	pod       *cluster.Pod
	namespace *cluster.Namespace
}

// Assume has the stage ask no API server, and take the example's word. It comes before any other call.
func (s *Stage) Assume(e Example) error {
	s.assumed = &assumption{
		pod:       &cluster.Pod{Labels: mapOf(e.Labels), Annotations: mapOf(e.Annotations), Node: s.settings.NodeName},
		namespace: &cluster.Namespace{Labels: mapOf(e.NamespaceLabels)},
	}
	if e.IsZero() {
		return nil
	}
	names := record.ContainerLog{
		Namespace: cmp.Or(e.Namespace, "default"), Pod: cmp.Or(e.Name, "example"), Container: cmp.Or(e.Container, "app"),
		ContainerID: strings.Repeat("0", 64),
	}
	file := fmt.Sprintf("/var/log/containers/%s_%s_%s-%s.log", names.Pod, names.Namespace, names.Container, names.ContainerID)
	if parsed, _ := record.ParseContainerLog(file); parsed != names {
		return fmt.Errorf("%q is no namespace/pod/container; such names have lower-case letters, digits and hyphens", names.Namespace+"/"+names.Pod+"/"+names.Container)
	}
	s.assumed.file = []byte(file)
	return nil
}

func mapOf(pairs config.Pairs) map[string]string {
	values := map[string]string{}
	for _, pair := range pairs {
		values[pair.Key] = pair.Value
	}
	return values
}
