package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// urlUser finds the user and password of a URL that an error quotes.
var urlUser = regexp.MustCompile(`"[^"]*@`)

// loadConfig reads a kubeconfig file, or with an empty path the pod's service account. Neither ever
// falls back on the other, on KUBECONFIG or on a default address.
func loadConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("not running in a pod, since KUBERNETES_SERVICE_HOST is not set; outside a cluster, set kubeconfig")
		}
		return config, err
	}
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if err != nil {
		// client-go's error may quote the file, tokens and keys included.
		return nil, fmt.Errorf("kubeconfig %s is malformed or repeats a name; kubectl config view --kubeconfig shows where", kubeconfig)
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %s", kubeconfig, urlUser.ReplaceAllString(err.Error(), `"***@`))
	}
	return config, nil
}
