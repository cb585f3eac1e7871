// Package cluster keeps what the API server says of one node's pods and of all namespaces.
package cluster

import (
	"maps"
	"slices"
	"strings"
)

// Pod is what log records need of a pod. One that is in a Cache never changes; a new one replaces it.
type Pod struct {
	Namespace   string            `json:"namespace"`
	Name        string            `json:"name"`
	UID         string            `json:"uid"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Node        string            `json:"node,omitempty"`
	IP          string            `json:"ip,omitempty"`
	// StaticUID is the id that the kubelet uses for a static pod, of which this one is the mirror.
	StaticUID string `json:"static_uid,omitempty"`
	// Containers are all that the pod's status has listed, the newest last.
	Containers []Container `json:"containers,omitempty"`
}

// Container is one run of a pod's container. A restart makes another, with a new ID.
type Container struct {
	// Name is empty if the pod's status has never listed the ID: see Cache.Adopt.
	Name    string `json:"name,omitempty"`
	ID      string `json:"id"`
	Image   string `json:"image,omitempty"`
	ImageID string `json:"image_id,omitempty"`
}

// Namespace is what log records need of a namespace. Like a Pod, it never changes.
type Namespace struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// earlierContainers is how many runs a pod remembers beyond those that its status lists.
const earlierContainers = 64

// Container returns the run with that id, or the zero Container.
func (p *Pod) Container(id string) Container {
	return p.lastContainer(func(c Container) bool { return c.ID == id })
}

// LatestContainer returns the last run of the container with that name, or the zero Container.
func (p *Pod) LatestContainer(name string) Container {
	return p.lastContainer(func(c Container) bool { return c.Name == name })
}

func (p *Pod) lastContainer(fits func(Container) bool) Container {
	for _, c := range slices.Backward(p.Containers) {
		if fits(c) {
			return c
		}
	}
	return Container{}
}

// inherit adds the runs that an earlier state of the pod knew, since a status lists only the last two.
// A run that was known before keeps its image, which the status gives only for the current one.
func (p *Pod) inherit(earlier *Pod) {
	for i, c := range p.Containers {
		known := earlier.Container(c.ID)
		if c.Image == "" {
			p.Containers[i].Image, p.Containers[i].ImageID = known.Image, known.ImageID
		}
	}
	unlisted := slices.DeleteFunc(slices.Clone(earlier.Containers), func(c Container) bool { return p.Container(c.ID).ID != "" })
	p.Containers = slices.Concat(unlisted[max(0, len(unlisted)-earlierContainers):], p.Containers)
	// The address is taken back when a pod ends, which may be before its last lines are read.
	if p.IP == "" {
		p.IP = earlier.IP
	}
}

// size estimates the memory that the pod takes.
func (p *Pod) size() int {
	const perPod, perPair, perContainer = 512, 48, 320
	size := perPod + perContainer*len(p.Containers)
	for _, pairs := range []map[string]string{p.Labels, p.Annotations} {
		for key, value := range pairs {
			size += perPair + len(key) + len(value)
		}
	}
	return size
}

// ExcludeAnnotation starts the annotations by which a pod asks to have its logs left out.
const ExcludeAnnotation = "fluentbit.io/exclude"

// newPod takes from an API object what records need. Annotations can be large, so most are kept only on demand.
func newPod(object *podObject, allAnnotations bool) *Pod {
	pod := &Pod{
		Namespace: object.Namespace, Name: object.Name, UID: string(object.UID),
		Labels: object.Labels, Node: object.Spec.NodeName, IP: object.Status.PodIP,
		StaticUID: object.Annotations["kubernetes.io/config.mirror"],
	}
	annotations := maps.Clone(object.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !allAnnotations && !strings.HasPrefix(key, ExcludeAnnotation) })
	if len(annotations) > 0 {
		pod.Annotations = annotations
	}
	status := &object.Status
	for _, s := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses) {
		previous, current := withoutScheme(s.LastState.Terminated.ContainerID), withoutScheme(s.ContainerID)
		if previous != "" && previous != current {
			pod.Containers = append(pod.Containers, Container{Name: s.Name, ID: previous})
		}
		if current != "" {
			pod.Containers = append(pod.Containers, Container{Name: s.Name, ID: current, Image: s.Image, ImageID: withoutScheme(s.ImageID)})
		}
	}
	return pod
}

// withoutScheme removes the runtime's prefix, such as containerd:// or docker-pullable://.
func withoutScheme(id string) string {
	_, rest, found := strings.Cut(id, "://")
	if found {
		return rest
	}
	return id
}
