package kubernetes

import (
	"maps"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"sluice/internal/record"
	"sluice/internal/stage/kubernetes/cluster"
)

// encodePod returns the kubernetes map, with the keys of Fluent Bit's filter in its order. pod may be nil.
func encodePod(file record.ContainerLog, pod *cluster.Pod, annotations bool) record.Value {
	if pod == nil {
		pod = new(cluster.Pod)
	}
	container := pod.Container(file.ContainerID)
	if file.ContainerID == "" {
		container = pod.LatestContainer(file.Container)
		file.ContainerID = container.ID
	}
	var m mapBuilder
	m.addText("pod_name", file.Pod)
	m.addText("namespace_name", file.Namespace)
	m.addText("pod_id", pod.UID)
	m.addPairs("labels", pod.Labels)
	if annotations {
		m.addPairs("annotations", pod.Annotations)
	}
	m.addText("host", pod.Node)
	m.addText("pod_ip", pod.IP)
	m.addText("container_name", file.Container)
	m.addText("docker_id", file.ContainerID)
	m.addText("container_hash", container.ImageID)
	m.addText("container_image", container.Image)
	return m.value()
}

// encodeNamespace returns the kubernetes_namespace map. namespace may be nil.
func encodeNamespace(name string, namespace *cluster.Namespace) record.Value {
	var m mapBuilder
	m.addText("name", name)
	if namespace != nil {
		m.addPairs("labels", namespace.Labels)
	}
	return m.value()
}

// mapBuilder makes a msgpack map, and leaves out empty values.
type mapBuilder struct {
	count   uint32
	content []byte
}

func (m *mapBuilder) addText(key, text string) {
	if text != "" {
		m.count++
		m.content = msgp.AppendString(msgp.AppendString(m.content, key), text)
	}
}

func (m *mapBuilder) addPairs(key string, pairs map[string]string) {
	if len(pairs) == 0 {
		return
	}
	m.count++
	m.content = msgp.AppendMapHeader(msgp.AppendString(m.content, key), uint32(len(pairs)))
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		m.content = msgp.AppendString(msgp.AppendString(m.content, name), pairs[name])
	}
}

func (m *mapBuilder) value() record.Value {
	return append(msgp.AppendMapHeader(nil, m.count), m.content...)
}

// asksExclusion reports whether a pod's annotations ask to leave out a container's stream.
// The precedence is that of Fluent Bit's filter.
func asksExclusion(annotations map[string]string, container string, stream streamID) bool {
	forStream, forContainer := "_"+stream.String(), "-"+container
	for _, suffix := range []string{forStream + forContainer, forContainer, "", forStream} {
		value, given := annotations[cluster.ExcludeAnnotation+suffix]
		if given {
			return slices.Contains([]string{"true", "on", "yes"}, strings.ToLower(value))
		}
	}
	return false
}
