package route

import (
	"slices"
	"unsafe"

	"sluice/internal/record"
)

// pod is what selectors read of a record. What the record lacks is empty. The names point into its
// batch, so whatever keeps one must copy it.
type pod struct {
	namespace, host, container string
	labels, namespaceLabels    record.Value
}

// The paths that selectors read.
var (
	kubernetesPath          = record.KeyPath("kubernetes")
	kubernetesNamespacePath = record.KeyPath("kubernetes_namespace")
	namespacePath           = record.KeyPath("kubernetes", "namespace_name")
	containerPath           = record.KeyPath("kubernetes", "container_name")
	hostPath                = record.KeyPath("kubernetes", "host")
	labelsPath              = record.KeyPath("kubernetes", "labels")
	namespaceLabelsPath     = record.KeyPath("kubernetes_namespace", "labels")
)

// The same fields lifted to the top, as keys with a dot. They count only in a record without the map,
// and after the names in the tag, since a pod whose JSON is merged into its records can write any
// top-level key.
var (
	liftedNamespace       = record.KeyPath("kubernetes.namespace_name")
	liftedContainer       = record.KeyPath("kubernetes.container_name")
	liftedHost            = record.KeyPath("kubernetes.host")
	liftedLabels          = record.KeyPath("kubernetes.labels")
	liftedNamespaceLabels = record.KeyPath("kubernetes_namespace.labels")
)

func podOf(r *record.Record) pod {
	var namespace, host, container, labels record.Value
	kubernetes := r.Get(kubernetesPath)
	for key, value := range kubernetes.Pairs() {
		switch string(key) {
		case "namespace_name":
			namespace = value
		case "host":
			host = value
		case "container_name":
			container = value
		case "labels":
			labels = value
		}
	}
	namespaceLabels := r.Get(namespaceLabelsPath)
	if kubernetes == nil {
		host, labels = r.Get(liftedHost), r.Get(liftedLabels)
		if namespaceLabels == nil {
			namespaceLabels = r.Get(liftedNamespaceLabels)
		}
	}
	switch {
	case r.Source.NamesContainer() && (namespace.Kind() <= record.Nil || container.Kind() <= record.Nil):
		namespace, container = r.Get(namespacePath), r.Get(containerPath)
	case kubernetes == nil:
		namespace, container = r.Get(liftedNamespace), r.Get(liftedContainer)
	}
	p := pod{labels: labels, namespaceLabels: namespaceLabels}
	p.namespace, _ = scalarText(namespace)
	p.host, _ = scalarText(host)
	p.container, _ = scalarText(container)
	return p
}

func hasLiftedKeys(r *record.Record) bool {
	lifted := [...]record.Path{liftedNamespace, liftedContainer, liftedHost, liftedLabels, liftedNamespaceLabels}
	return slices.ContainsFunc(lifted[:], func(path record.Path) bool { return r.Get(path) != nil })
}

// scalarText returns text, a number or a boolean as text, without copying. Anything else counts as missing.
func scalarText(value record.Value) (string, bool) {
	switch value.Kind() {
	case record.String, record.Binary, record.Integer, record.Float, record.Bool:
		text := value.AsText()
		return unsafe.String(unsafe.SliceData(text), len(text)), true
	}
	return "", false
}

// bytesOf returns text's own bytes, which must not be changed.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
