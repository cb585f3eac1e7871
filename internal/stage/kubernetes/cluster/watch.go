package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"sluice/internal/telemetry"
)

// Source says what to watch.
type Source struct {
	// Kubeconfig is the path of a kubeconfig file, or empty for the pod's service account.
	Kubeconfig string
	Node       string
	// Annotations keeps all of a pod's annotations, and Namespaces watches the namespaces too.
	Annotations, Namespaces bool
}

// Watch keeps a Cache up to date, with one list and watch for each kind of object.
type Watch struct {
	Pods *Resource
	// Namespaces is nil if they are not watched.
	Namespaces *Resource
}

// NewWatch prepares the watch. Nothing is read or asked until Run.
func NewWatch(source Source, into *Cache, scope telemetry.Scope, up *prometheus.GaugeVec) *Watch {
	w := &Watch{Pods: newResource("pods", source.Kubeconfig, scope, up)}
	w.Pods.selector = fields.OneTermEqualSelector("spec.nodeName", source.Node)
	w.Pods.example = new(podObject)
	w.Pods.store = store[*podObject, *Pod]{
		convert: func(object *podObject) *Pod { return newPod(object, source.Annotations) },
		set:     into.setPod,
		replace: func(pods []*Pod) {
			into.replacePods(pods)
			w.Pods.markAnswered()
			if len(pods) == 0 {
				scope.Log.Warn("the API server has no pods on this node; is node_name right?", "node_name", source.Node)
			}
		},
	}
	if source.Namespaces {
		w.Namespaces = newResource("namespaces", source.Kubeconfig, scope, up)
		w.Namespaces.selector = fields.Everything()
		w.Namespaces.example = new(namespaceObject)
		w.Namespaces.store = store[*namespaceObject, *Namespace]{
			convert: func(object *namespaceObject) *Namespace { return &Namespace{Name: object.Name, Labels: object.Labels} },
			set:     into.setNamespace,
			replace: func(namespaces []*Namespace) {
				into.replaceNamespaces(namespaces)
				w.Namespaces.markAnswered()
			},
		}
	}
	return w
}

// Resources returns the kinds of object that are watched.
func (w *Watch) Resources() []*Resource {
	if w.Namespaces == nil {
		return []*Resource{w.Pods}
	}
	return []*Resource{w.Pods, w.Namespaces}
}

// store gives what a reflector sees to the cache.
type store[Object runtime.Object, Kept any] struct {
	convert func(Object) Kept
	set     func(kept Kept, deleted bool)
	replace func([]Kept)
}

func (s store[Object, Kept]) Add(object any) error { return s.Update(object) }

func (s store[Object, Kept]) Update(object any) error {
	s.set(s.convert(object.(Object)), false)
	return nil
}

func (s store[Object, Kept]) Delete(object any) error {
	s.set(s.convert(object.(Object)), true)
	return nil
}

func (s store[Object, Kept]) Replace(objects []any, _ string) error {
	kept := make([]Kept, len(objects))
	for i, object := range objects {
		kept[i] = s.convert(object.(Object))
	}
	s.replace(kept)
	return nil
}

func (store[Object, Kept]) Resync() error { return nil }
