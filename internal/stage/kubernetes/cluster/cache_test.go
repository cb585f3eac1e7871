package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/record"
)

func job(number int) (*Pod, record.ContainerLog) {
	name := fmt.Sprint("job-", number)
	pod := &Pod{Namespace: name, Name: name, UID: name, Annotations: map[string]string{"a": strings.Repeat("x", 100<<10)}, Containers: []Container{{Name: "app", ID: name}}}
	return pod, record.ContainerLog{Namespace: name, Pod: name, Container: "app", ContainerID: name}
}

func TestDeletedPodsAreBoundedAndThoseStillReadStay(t *testing.T) {
	c := NewCache()
	_, stillRead := job(0)
	_, finished := job(1)
	for number := range 100 {
		pod, _ := job(number)
		c.setPod(pod, true)
		c.setNamespace(&Namespace{Name: pod.Namespace}, true)
		if c.Pod(stillRead) == nil || c.Namespace(stillRead.Namespace) == nil {
			t.Fatalf("forgotten after %d pods", number)
		}
	}
	if c.Pod(finished) != nil || len(c.pods) > deletedPodBytes/(100<<10) || len(c.namespaces) > len(c.pods) {
		t.Errorf("%d pods and %d namespaces are remembered", len(c.pods), len(c.namespaces))
	}
}

func TestAnUpdateThatNoRecordShowsIsNoChange(t *testing.T) {
	c := NewCache()
	pod, _ := job(0)
	c.setPod(pod, false)
	version := c.Version()
	again, _ := job(0)
	c.replacePods([]*Pod{again})
	if c.Version() != version {
		t.Error("the version rose")
	}
}

func TestAStaticPodIsKnownByTheKubeletsID(t *testing.T) {
	object := new(podObject)
	object.Namespace, object.Name, object.UID = "kube-system", "etcd", "mirror"
	object.Annotations = map[string]string{"kubernetes.io/config.mirror": "static"}
	c := NewCache()
	c.setPod(newPod(object, false), false)
	if pod := c.Pod(record.ContainerLog{Namespace: "kube-system", Pod: "etcd", PodID: "static"}); pod == nil || pod.Annotations != nil {
		t.Errorf("got %+v", pod)
	}
}

func TestASnapshotOfVersion1Opens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pods.json")
	text := `{"version":1,"pods":[{"namespace":"shop","name":"web","uid":"u","labels":{"app":"web"},"containers":[{"name":"app","id":"c"}],"deleted":true,"last_use":3}],` +
		`"namespaces":[{"name":"shop","labels":{"team":"a"}}]}`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	snapshot, err := ReadSnapshot(path)
	c := NewCache()
	c.Restore(snapshot)
	pod := c.Pod(record.ContainerLog{Namespace: "shop", Pod: "web", ContainerID: "c"})
	if err != nil || pod == nil || pod.Labels["app"] != "web" || c.Namespace("shop").Labels["team"] != "a" {
		t.Errorf("got %+v, %v", pod, err)
	}
}
