package route

import "sluice/internal/record"

// pod is the Kubernetes metadata that selectors read. What a record lacks is empty.
type pod struct {
	namespace, host, container []byte
	labels, namespaceLabels    record.Value
}

// podPaths says where a record keeps that metadata.
type podPaths struct {
	kubernetes, kubernetesNamespace record.Path
	// The same fields lifted to the top, as keys with a dot. They count only in a record without
	// the map, since a pod whose JSON is merged into its records can write any top-level key.
	flatNamespace, flatHost, flatContainer, flatLabels, flatNamespaceLabels record.Path
}

func newPodPaths() podPaths {
	return podPaths{
		kubernetes:          record.KeyPath("kubernetes"),
		kubernetesNamespace: record.KeyPath("kubernetes_namespace"),
		flatNamespace:       record.KeyPath("kubernetes.namespace_name"),
		flatHost:            record.KeyPath("kubernetes.host"),
		flatContainer:       record.KeyPath("kubernetes.container_name"),
		flatLabels:          record.KeyPath("kubernetes.labels"),
		flatNamespaceLabels: record.KeyPath("kubernetes_namespace.labels"),
	}
}

func (paths *podPaths) read(r *record.Record) (p pod) {
	kubernetes := r.Get(paths.kubernetes)
	p.namespaceLabels = r.Get(paths.kubernetesNamespace).Key([]byte("labels"))
	if kubernetes == nil {
		p.namespace, _ = scalarText(r.Get(paths.flatNamespace))
		p.host, _ = scalarText(r.Get(paths.flatHost))
		p.container, _ = scalarText(r.Get(paths.flatContainer))
		p.labels = r.Get(paths.flatLabels)
		if p.namespaceLabels == nil {
			p.namespaceLabels = r.Get(paths.flatNamespaceLabels)
		}
	}
	for key, value := range kubernetes.Pairs() {
		switch string(key) {
		case "namespace_name":
			p.namespace, _ = scalarText(value)
		case "host":
			p.host, _ = scalarText(value)
		case "container_name":
			p.container, _ = scalarText(value)
		case "labels":
			p.labels = value
		}
	}
	return p
}

// scalarText returns text, a number or a boolean as text. Anything else counts as missing.
func scalarText(value record.Value) ([]byte, bool) {
	switch value.Kind() {
	case record.String, record.Binary, record.Integer, record.Float, record.Bool:
		return value.AsText(), true
	}
	return nil, false
}
