package cluster

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// The API's objects are decoded into these few fields. The full types of k8s.io/api would add
// megabytes to every agent, and unstructured objects take ten times the memory during a list.

type podObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		NodeName string `json:"nodeName"`
	} `json:"spec"`
	Status struct {
		PodIP                      string            `json:"podIP"`
		InitContainerStatuses      []containerStatus `json:"initContainerStatuses"`
		ContainerStatuses          []containerStatus `json:"containerStatuses"`
		EphemeralContainerStatuses []containerStatus `json:"ephemeralContainerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	Name        string `json:"name"`
	ContainerID string `json:"containerID"`
	Image       string `json:"image"`
	ImageID     string `json:"imageID"`
	LastState   struct {
		Terminated struct {
			ContainerID string `json:"containerID"`
		} `json:"terminated"`
	} `json:"lastState"`
}

func (p *podObject) DeepCopyObject() runtime.Object {
	clone := *p
	clone.ObjectMeta = *p.DeepCopy()
	clone.Status.InitContainerStatuses = slices.Clone(p.Status.InitContainerStatuses)
	clone.Status.ContainerStatuses = slices.Clone(p.Status.ContainerStatuses)
	clone.Status.EphemeralContainerStatuses = slices.Clone(p.Status.EphemeralContainerStatuses)
	return &clone
}

type podList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []podObject `json:"items"`
}

func (l *podList) DeepCopyObject() runtime.Object {
	clone := &podList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		clone.Items = append(clone.Items, *l.Items[i].DeepCopyObject().(*podObject))
	}
	return clone
}

// namespaceObject is enough for a namespace, of which only the metadata matters.
type namespaceObject = metav1.PartialObjectMetadata

var coreV1 = schema.GroupVersion{Version: "v1"}

func newSerializer() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, coreV1)
	scheme.AddKnownTypeWithName(coreV1.WithKind("Pod"), new(podObject))
	scheme.AddKnownTypeWithName(coreV1.WithKind("PodList"), new(podList))
	scheme.AddKnownTypeWithName(coreV1.WithKind("Namespace"), new(namespaceObject))
	scheme.AddKnownTypeWithName(coreV1.WithKind("NamespaceList"), new(metav1.PartialObjectMetadataList))
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}
