package kubetest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

type object = map[string]any

// Pod is a pod with one container.
type Pod struct {
	Node, Namespace, Name, Container string
	// Run tells apart the containers that have had these names.
	Run                 int
	Labels, Annotations map[string]string
}

// The image of every container.
const (
	Image   = "registry.example/web:1.27"
	ImageID = "registry.example/web@sha256:5f1b2c3d9a8b4c7d8e6f5f1b2c3d9a8b4c7d8e6f5f1b2c3d9a8b4c7d8e6f0027"
)

// ContainerID returns the id of the pod's container.
func (p Pod) ContainerID() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, p.Namespace, "/", p.Name, "/", p.Container, "/", p.Run)))
}

// FileName returns the name of the container's log in /var/log/containers.
func (p Pod) FileName() string {
	return fmt.Sprintf("%s_%s_%s-%s.log", p.Name, p.Namespace, p.Container, p.ContainerID())
}

func (p Pod) path() string { return "/api/v1/namespaces/" + p.Namespace + "/pods/" + p.Name }

// CRILine returns a line of a log file, without its line break. The flag is F, or P for a partial piece.
func CRILine(t time.Time, stream, flag, text string) string {
	return t.UTC().Format("2006-01-02T15:04:05.000000000Z") + " " + stream + " " + flag + " " + text
}

// DockerLine is CRILine in Docker's format.
func DockerLine(t time.Time, stream, flag, text string) string {
	if flag == "F" {
		text += "\n"
	}
	quoted, _ := json.Marshal(text) // text always encodes
	return fmt.Sprintf(`{"log":%s,"stream":%q,"time":%q}`, quoted, stream, t.UTC().Format(time.RFC3339Nano))
}

func (c *Cluster) send(method, path string, body any) error {
	_, err := c.Request(method, path, body)
	return err
}

// CreateNamespace makes a namespace.
func (c *Cluster) CreateNamespace(name string, labels map[string]string) error {
	return c.send(http.MethodPost, "/api/v1/namespaces", object{"metadata": object{"name": name, "labels": labels}})
}

// LabelNamespace adds or changes labels.
func (c *Cluster) LabelNamespace(name string, labels map[string]string) error {
	return c.send(http.MethodPatch, "/api/v1/namespaces/"+name, object{"metadata": object{"labels": labels}})
}

// CreatePod makes a pod whose container has not been reported yet.
func (c *Cluster) CreatePod(p Pod) error {
	return c.send(http.MethodPost, "/api/v1/namespaces/"+p.Namespace+"/pods", object{
		"metadata": object{"name": p.Name, "labels": p.Labels, "annotations": p.Annotations},
		"spec":     object{"nodeName": p.Node, "containers": []object{{"name": p.Container, "image": Image}}},
	})
}

// ReportContainer writes the status that a kubelet would once the container runs.
func (c *Cluster) ReportContainer(p Pod) error {
	return c.send(http.MethodPatch, p.path()+"/status", object{"status": object{
		"phase": "Running", "podIP": "10.1.2.3", "podIPs": []object{{"ip": "10.1.2.3"}},
		"containerStatuses": []object{{
			"name": p.Container, "containerID": "containerd://" + p.ContainerID(), "image": Image, "imageID": ImageID,
			"ready": true, "restartCount": p.Run, "state": object{"running": object{}},
		}},
	}})
}

// RunPod is CreatePod and ReportContainer.
func (c *Cluster) RunPod(p Pod) error {
	if err := c.CreatePod(p); err != nil {
		return err
	}
	return c.ReportContainer(p)
}

// LabelPod adds or changes labels.
func (c *Cluster) LabelPod(p Pod, labels map[string]string) error {
	return c.send(http.MethodPatch, p.path(), object{"metadata": object{"labels": labels}})
}

// DeletePod removes a pod at once.
func (c *Cluster) DeletePod(p Pod) error {
	return c.send(http.MethodDelete, p.path()+"?gracePeriodSeconds=0", nil)
}

// CreateAccount makes a service account without rights.
func (c *Cluster) CreateAccount(namespace, name string) error {
	return c.send(http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts", object{"metadata": object{"name": name}})
}

// Token returns a new token of a service account.
func (c *Cluster) Token(namespace, account string) (string, error) {
	answer, err := c.Request(http.MethodPost, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+account+"/token", object{"spec": object{}})
	if err != nil {
		return "", err
	}
	var issued struct{ Status struct{ Token string } }
	err = json.Unmarshal(answer, &issued)
	return issued.Status.Token, err
}

// Allow lets a service account list and watch a resource in the whole cluster.
func (c *Cluster) Allow(namespace, account, resource string) error {
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	name := object{"name": namespace + "-" + account + "-" + resource}
	rules := []object{{"apiGroups": []string{""}, "resources": []string{resource}, "verbs": []string{"list", "watch"}}}
	if err := c.send(http.MethodPost, rbac+"clusterroles", object{"metadata": name, "rules": rules}); err != nil {
		return err
	}
	return c.send(http.MethodPost, rbac+"clusterrolebindings", object{
		"metadata": name,
		"roleRef":  object{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name["name"]},
		"subjects": []object{{"kind": "ServiceAccount", "namespace": namespace, "name": account}},
	})
}
